#include <gtest/gtest.h>

#include <cmath>

#include "catalog/tasks.hpp"
#include "refusal.hpp"
#include "stored_designs.hpp"

namespace fewsense {
namespace {

using testing::IsSubstring;

std::string refusal_of_file(const std::string& text) {
  return refusal_of([&] { design_from_json(text); });
}

/// A stored design with one value replaced, and the checksum repaired.
template <class Value>
std::string with_value(const std::string& name, const std::vector<std::string>& place,
                       const Value& value) {
  const Record file = Record::parse(StoredDesign{name}.text());
  Record parent = file;
  for (std::size_t i = 0; i + 1 < place.size(); ++i) parent = parent.at(place[i]);
  parent.set(place.back(), value);
  return sealed(file);
}

TEST(DesignFile, EveryMemberIsUnderTheChecksum) {
  const std::string text = StoredDesign{"sensor_classifier"}.text();
  for (const std::string& key : Record::parse(text).keys()) {
    if (key == "format" || key == "version") continue;
    Record file = Record::parse(text);
    file.set(key, "changed");
    EXPECT_PRED_FORMAT2(IsSubstring, "checksum", refusal_of_file(file.dump())) << key;
  }
}

TEST(DesignFile, AChangedBitIsRefusedOrChangesNothing) {
  const std::string text = StoredDesign{"count_classifier"}.text();
  const std::string intact = design_from_json(text).to_json();
  for (std::size_t position = 0; position < text.size(); ++position) {
    std::string damaged = text;
    damaged[position] = char(unsigned(text[position]) ^ (1U << (position % 7)));
    std::string saved = intact;
    refusal_of([&] { saved = design_from_json(damaged).to_json(); });
    ASSERT_EQ(saved, intact) << "at byte " << position;
  }
}

TEST(DesignFile, OtherFilesAreNamedForWhatTheyAre) {
  const std::string name = "count_classifier";
  const std::map<std::string, std::string> cases{
      {StoredDesign{name}.text().substr(0, 500), "truncated"},
      {"", "truncated"},
      {"a,b\n1,2\n", "not valid JSON"},
      {R"({"cells": []})", "not a fewsense design"},
      {with_value(name, {"version"}, 3), "upgrade fewsense"},
      {with_value(name, {"task"}, "divination"), "no task 'divination'"}};
  for (const auto& [text, message] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, message, refusal_of_file(text));
  }
}

TEST(DesignFile, WhatCouldNotBeReadIsNotWritten) {
  Design design = design_from_json(StoredDesign{"count_classifier"}.text());
  design.notes["deep"] = std::string(32, '[') + std::string(32, ']');
  EXPECT_PRED_FORMAT2(IsSubstring, "nests deeper", refusal_of([&] { design.to_json(); }));
}

TEST(DesignFile, ForgedPartsAreRefused) {
  const std::map<std::string, std::string> cases{
      {with_value("sensor_classifier", {"measurements", "sensors"}, std::vector{0, 1, 6}),
       "a sensor's column"},
      {with_value("sensor_classifier", {"question"}, "targets"), "does not answer"},
      {with_value("sensor_classifier", {"output_names"}, std::vector{"one"}), "output names"},
      {with_value("count_classifier", {"measurements", "masks"}, ByteMatrix(3, 6, 2)), "binary"},
      {with_value("projection_classifier", {"measurements", "projections"}, Matrix(2, 6, NAN)),
       "not finite"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, message, refusal_of_file(text));
  }
}

TEST(DesignFile, ForgedAmountsAreNotSimulated) {
  const Design design = design_from_json(
      with_value("spectrum_unmixer", {"details", "amounts"}, Matrix{{1e15, -1e15, NAN}}));
  EXPECT_THROW(find_task("spectrum_unmixer").simulate(design, 100, {}), InvalidInput);
}

TEST(Decoding, ReadingsThatOverflowGetNoLabel) {
  const Design design = design_from_json(StoredDesign{"count_classifier"}.text());
  const Matrix readings{{1, 2, 3}, {1e308, 1e308, 1e308}};
  EXPECT_PRED_FORMAT2(IsSubstring, "row 1 (from 0) are too large",
                      refusal_of([&] { design.decode(readings); }));
}

}  // namespace
}  // namespace fewsense

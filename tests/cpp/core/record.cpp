#include "core/record.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/base64.hpp"
#include "refusal.hpp"

namespace fewsense {
namespace {

using testing::IsSubstring;

struct Sample {
  std::int32_t count = 7;
  std::optional<double> limit;
  std::vector<std::string> names;
  std::map<std::string, Matrix> tables;

  bool operator==(const Sample&) const = default;
};

void visit_fields(Sample& sample, auto&& visit) {
  visit("count", sample.count);
  visit("limit", sample.limit);
  visit("names", sample.names);
  visit("tables", sample.tables);
}

std::string refusal_of_sample(const std::string& json) {
  return refusal_of([&] { Record::parse(json).as_options<Sample>(); });
}

TEST(Base64, AgreesWithTheStandard) {
  const std::map<std::string, std::string> cases{
      {"", ""}, {"M", "TQ=="}, {"Ma", "TWE="}, {"Man", "TWFu"}, {"\xfb\xff\xfe!", "+//+IQ=="}};
  for (const auto& [plain, encoded] : cases) {
    EXPECT_EQ(to_base64(std::as_bytes(std::span(plain))), encoded);
    std::string decoded(plain.size(), ' ');
    EXPECT_TRUE(from_base64(encoded, std::as_writable_bytes(std::span(decoded))));
    EXPECT_EQ(decoded, plain);
  }
}

TEST(Base64, RefusesOtherLengthsAndCharacters) {
  std::array<std::byte, 2> bytes{};
  for (const char* text : {"TQ==", "TWFu", "TWE", "TWFuTQ==", "T E=", "T\xffz="}) {
    EXPECT_FALSE(from_base64(text, bytes)) << text;
  }
}

TEST(Records, KeepEveryBit) {
  const Sample sample{-3, -INFINITY, {"é\"[\\", ""}, {{"a", {{0.1, 5e-324}}}, {"b", Matrix(0, 4)}}};
  EXPECT_EQ(Record::parse(Record::of(sample).dump(1)).as<Sample>(), sample);
  EXPECT_TRUE(std::isnan(Record::parse(Record::of(NAN).dump()).as<double>()));
  EXPECT_EQ(Record::parse(Record::of(UINT64_MAX).dump()).as<std::uint64_t>(), UINT64_MAX);
}

TEST(Records, KeepLongTextOfAnyKind) {
  Sample sample{.tables = {{std::string(300, 'k'), Matrix(20, 20, 0.1)}}};
  for (const char* ending : {"", "\"", "\\", "\n", "é", "/", "\": 1"}) {
    sample.names.push_back(std::string(300, 'n') + ending);
  }
  for (const int indent : {-1, 1}) {
    EXPECT_EQ(Record::parse(Record::of(sample).dump(indent)).as<Sample>(), sample);
  }
}

TEST(Records, KeepLongListsOfNumbers) {
  std::vector<double> numbers(1000, 0.1);
  numbers[3] = INFINITY;
  EXPECT_EQ(Record::parse(Record::of(numbers).dump()).as<std::vector<double>>(), numbers);
}

TEST(Records, FaultsAfterLongTextAreFoundInPlace) {
  const std::string start = R"({"names": [")" + std::string(1000, 'n');
  EXPECT_PRED_FORMAT2(IsSubstring, "at byte 1014", refusal_of_sample(start + "\"x]}"));
  EXPECT_PRED_FORMAT2(IsSubstring, "at byte 1013", refusal_of_sample(start + "\n\"]}"));
  EXPECT_PRED_FORMAT2(IsSubstring, "truncated", refusal_of_sample(start));
}

TEST(Records, TooManyValuesAreRefusedUnread) {
  const std::map<std::string, std::string> cases{
      {"0,", "10000000 values"}, {R"("")", "4000000 strings"}, {"{}", "1000000 lists"}};
  for (const auto& [item, message] : cases) {
    std::string json;
    while (json.size() < 20'000'004) json += item;
    EXPECT_PRED_FORMAT2(IsSubstring, message, refusal_of_sample(json));
  }
}

TEST(Records, OnlyOptionsMayBeLeftOut) {
  const Record partial = Record::parse(R"({"count": null, "tables": {"a": [[1, 2]]}})");
  EXPECT_EQ(partial.as_options<Sample>(), (Sample{.tables = {{"a", {{1, 2}}}}}));
  EXPECT_THROW(partial.as<Sample>(), InvalidInput);
}

TEST(Records, RefusalsNameThePlace) {
  const auto table = [](const std::string& shape) {
    return R"({"tables": {"a": {"type": "float64", "base64": "", "shape": )" + shape + "}}}";
  };
  const std::map<std::string, std::string> cases{
      {R"({"count": 1.5})", "count is 1.5, but must be a whole number"},
      {R"({"count": 2147483648})", "count is 2147483648, but must be between"},
      {R"({"count": 18446744073709551615})", "but must be between"},
      {R"({"limit": 1e999})", "too large"},
      {R"({"names": ["a", 2]})", "names[1] is 2, but must be text"},
      {R"({"cuont": 1})", "there is no option 'cuont'"},
      {R"({"tables": {"a": [[1], []]}})", "rows of one length"},
      {table("[2000000000, 2000000000]"), "tables.a does not hold"},
      {table("[2000000000, 0]"), "tables.a does not hold"},
      {table("[-1, -1]"), "tables.a does not hold"},
      {R"({"count": )", "truncated"},
      {std::string(1'000'000, '['), "nests deeper"}};
  for (const auto& [json, message] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, message, refusal_of_sample(json));
  }
}

// Every value carries the name of its place, so a long one would be copied for each of them.
TEST(Records, LongKeysAreLeftOutOfPlaces) {
  EXPECT_EQ(refusal_of_sample(R"({"tables": {")" + std::string(99, 'k') + R"(": [[true]]}})"),
            "tables.(long name)[0][0] is true, but must be a number");
}

TEST(Records, ChecksumsFollowTheContentsAlone) {
  const auto checksum = [](const char* json) { return Record::parse(json).checksum(); };
  EXPECT_EQ(checksum(R"({"a": [1, -0.0], "b": "é"})"), checksum(R"({"b":"\u00e9","a":[1.0,0]})"));
  EXPECT_NE(checksum("[1, 2]"), checksum("[2, 1]"));
  EXPECT_NE(checksum("[-1, -2]"), checksum("[1, 2]"));
  EXPECT_NE(checksum(R"(["ab", "c"])"), checksum(R"(["a", "bc"])"));
}

}  // namespace
}  // namespace fewsense

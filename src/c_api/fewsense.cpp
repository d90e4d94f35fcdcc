#include "fewsense/fewsense.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <new>
#include <optional>

#include "core/require.hpp"
#include "design/decoder.hpp"
#include "fewsense/cascade.hpp"
#include "fewsense/series.hpp"

struct fewsense_design {
  fewsense::Design design;
  std::vector<double> workspace;
  /// The latest readings, with the suspect ones dead.
  std::vector<double> screened;
  /// Unless the design has classes.
  std::optional<fewsense::SeriesRun> series;
};

struct fewsense_run {
  fewsense::CascadeRun run;
};

namespace {

using fewsense::Index;
using fewsense::require;
using Kind = fewsense::Measurements::Kind;

static_assert(int(Kind::all_columns) == FEWSENSE_ALL_COLUMNS &&
              int(Kind::sensors) == FEWSENSE_SENSORS && int(Kind::masks) == FEWSENSE_MASKS &&
              int(Kind::projections) == FEWSENSE_PROJECTIONS &&
              fewsense::CascadeRun::unsure == FEWSENSE_UNSURE);

// Of fixed size, so that it can report a lack of memory.
thread_local std::array<char, 2048> latest_message;

fewsense_status failure(fewsense_status status, const char* message) {
  std::snprintf(latest_message.data(), latest_message.size(), "%s", message);
  return status;
}

/// No exception may pass into C.
template <class Work>
fewsense_status guarded(Work work) {
  try {
    work();
    return FEWSENSE_OK;
  } catch (const fewsense::InvalidInput& error) {
    return failure(FEWSENSE_INVALID_INPUT, error.what());
  } catch (const fewsense::FileError& error) {
    return failure(FEWSENSE_FILE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return failure(FEWSENSE_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return failure(FEWSENSE_INTERNAL_ERROR, error.what());
  }
}

template <class T>
T& given(T* pointer, std::string_view name) {
  require(pointer != nullptr, name, " is NULL");
  return *pointer;
}

template <class T>
std::span<T> array_of(T* values, std::string_view name, int32_t length, Index expected) {
  require(length == expected, name, " has a length of ", length, ", but must have ", expected);
  return {&given(values, name), std::size_t(length)};
}

template <class T, class Value>
void set_if_wanted(T* out, Value value) {
  if (out != nullptr) *out = T(value);
}

const fewsense::Measurements& measurements_of(const fewsense_design* design, Kind kind,
                                              std::string_view name) {
  const auto& measurements = given(design, "design").design.measurements;
  require(measurements.kind == kind, "the design has no ", name);
  return measurements;
}

template <class T>
void copy_row(const fewsense::BasicMatrix<T>& rows, int32_t index, std::span<T> out) {
  fewsense::require_between("index", index, 0, double(rows.rows() - 1));
  std::ranges::copy(rows.row(index), out.begin());
}

/// Fills the design's `screened`, and returns whether the sample is familiar.
bool screen(fewsense_design& design, const double* readings, int32_t n_readings) {
  const fewsense::Decoder& decoder = *design.design.decoder;
  const auto sample = array_of(readings, "readings", n_readings, decoder.n_readings());
  const fewsense::ValueRule rule = decoder.reading_rule();
  for (int32_t i = 0; i < n_readings; ++i) check_value(sample[i], rule, "readings", 0, i);
  std::ranges::copy(sample, design.screened.begin());
  return decoder.screen(design.screened, design.workspace);
}

const char* name_at(const std::vector<std::string>& names, int32_t index) {
  return 0 <= index && index < std::ssize(names) ? names[index].c_str() : "";
}

}  // namespace

const char* fewsense_version(void) { return FEWSENSE_VERSION; }

const char* fewsense_error_message(void) { return latest_message.data(); }

fewsense_status fewsense_load(const char* path, fewsense_design** design) {
  return guarded([&] {
    given(design, "design") = nullptr;
    auto loaded = std::make_unique<fewsense_design>();
    loaded->design = fewsense::load_design(&given(path, "path"));
    loaded->workspace.resize(loaded->design.decoder->workspace_size());
    loaded->screened.resize(loaded->design.n_readings());
    if (loaded->design.question != fewsense::Question::label)
      loaded->series.emplace(loaded->design);
    *design = loaded.release();
  });
}

void fewsense_free(fewsense_design* design) { delete design; }

int32_t fewsense_kind(const fewsense_design* design) {
  return design == nullptr ? -1 : int32_t(design->design.measurements.kind);
}

int32_t fewsense_is_cascade(const fewsense_design* design) {
  return design == nullptr ? -1 : int32_t(fewsense::is_cascade(design->design));
}

int32_t fewsense_n_columns(const fewsense_design* design) {
  return design == nullptr ? -1 : int32_t(design->design.measurements.n_columns);
}

int32_t fewsense_n_measurements(const fewsense_design* design) {
  return design == nullptr ? -1 : int32_t(design->design.measurements.count());
}

int32_t fewsense_n_readings(const fewsense_design* design) {
  return design == nullptr ? -1 : int32_t(design->design.n_readings());
}

int32_t fewsense_n_outputs(const fewsense_design* design) {
  return design == nullptr ? -1 : int32_t(design->design.n_outputs());
}

const char* fewsense_output_name(const fewsense_design* design, int32_t output) {
  return design == nullptr ? "" : name_at(design->design.output_names, output);
}

const char* fewsense_column_name(const fewsense_design* design, int32_t column) {
  return design == nullptr ? "" : name_at(design->design.column_names, column);
}

fewsense_status fewsense_sensors(const fewsense_design* design, int32_t* columns,
                                 int32_t n_sensors) {
  return guarded([&] {
    const auto& sensors = measurements_of(design, Kind::sensors, "sensors").sensors;
    std::ranges::copy(sensors,
                      array_of(columns, "columns", n_sensors, std::ssize(sensors)).begin());
  });
}

fewsense_status fewsense_mask(const fewsense_design* design, int32_t index, uint8_t* mask,
                              int32_t n_columns, double* share) {
  return guarded([&] {
    const auto& measurements = measurements_of(design, Kind::masks, "masks");
    copy_row(measurements.masks, index, array_of(mask, "mask", n_columns, measurements.n_columns));
    set_if_wanted(share, measurements.shares.empty() ? 0 : measurements.shares[index]);
  });
}

fewsense_status fewsense_projection(const fewsense_design* design, int32_t index, double* weights,
                                    int32_t n_columns) {
  return guarded([&] {
    const auto& measurements = measurements_of(design, Kind::projections, "projections");
    copy_row(measurements.projections, index,
             array_of(weights, "weights", n_columns, measurements.n_columns));
  });
}

fewsense_status fewsense_decode(fewsense_design* design, const double* readings, int32_t n_readings,
                                double* outputs, double* deviations, int32_t n_outputs,
                                int32_t* label) {
  return guarded([&] {
    const fewsense::Decoder& decoder = *given(design, "design").design.decoder;
    const auto values = array_of(outputs, "outputs", n_outputs, decoder.n_outputs());
    require(deviations == nullptr || decoder.gives_deviations(),
            "this design gives no standard deviations, so deviations must be NULL");
    screen(*design, readings, n_readings);
    const bool recognised = decoder.decode_one(
        design->screened, values, {deviations, deviations == nullptr ? 0 : values.size()},
        design->workspace);
    const bool has_classes = design->design.question == fewsense::Question::label;
    const Index answer = has_classes ? fewsense::likeliest_class(values, 0) : 0;
    set_if_wanted(label, recognised ? answer : FEWSENSE_UNSURE);
  });
}

fewsense_status fewsense_decode_at(fewsense_design* design, double time, const double* readings,
                                   int32_t n_readings, double* outputs, double* deviations,
                                   int32_t n_outputs) {
  return guarded([&] {
    auto& series = given(design, "design").series;
    require(series.has_value(), "a design with classes takes no times: use fewsense_decode");
    const auto values = array_of(outputs, "outputs", n_outputs, design->design.n_outputs());
    series->update(time, array_of(readings, "readings", n_readings, design->design.n_readings()),
                   values, {deviations, deviations == nullptr ? 0 : values.size()});
  });
}

fewsense_status fewsense_reset(fewsense_design* design) {
  return guarded([&] {
    if (auto& series = given(design, "design").series) series->restart();
  });
}

fewsense_status fewsense_suspects(fewsense_design* design, const double* readings,
                                  int32_t n_readings, uint8_t* suspects) {
  return guarded([&] {
    screen(given(design, "design"), readings, n_readings);
    const auto found = array_of(suspects, "suspects", n_readings, n_readings);
    for (int32_t i = 0; i < n_readings; ++i) {
      found[i] = uint8_t(fewsense::is_suspect(readings[i], design->screened[i]));
    }
  });
}

fewsense_status fewsense_recognises(fewsense_design* design, const double* readings,
                                    int32_t n_readings, int32_t* recognised) {
  return guarded([&] {
    const bool is_familiar = screen(given(design, "design"), readings, n_readings);
    given(recognised, "recognised") =
        int32_t(is_familiar &&
                !fewsense::has_suspect({readings, std::size_t(n_readings)}, design->screened));
  });
}

fewsense_status fewsense_run_start(const fewsense_design* design, fewsense_run** run) {
  return guarded([&] {
    given(run, "run") = nullptr;
    *run = new fewsense_run{fewsense::CascadeRun(given(design, "design").design)};
  });
}

fewsense_status fewsense_run_restart(fewsense_run* run) {
  return guarded([&] { given(run, "run").run.restart(); });
}

void fewsense_run_free(fewsense_run* run) { delete run; }

fewsense_status fewsense_run_next(const fewsense_run* run, int32_t* n_readings, int32_t* mask,
                                  double* exposure) {
  return guarded([&] {
    const fewsense::Step step = given(run, "run").run.next().value_or(fewsense::Step{});
    given(n_readings, "n_readings") = int32_t(step.n_readings);
    set_if_wanted(mask, step.mask);
    set_if_wanted(exposure, step.exposure);
  });
}

fewsense_status fewsense_run_sensors(const fewsense_run* run, int32_t* columns,
                                     int32_t n_readings) {
  return guarded([&] {
    const auto& step = given(run, "run").run.next();
    require(step && !step->sensors.empty(), "the run awaits no sensors");
    std::ranges::copy(step->sensors,
                      array_of(columns, "columns", n_readings, step->n_readings).begin());
  });
}

fewsense_status fewsense_run_update(fewsense_run* run, const double* readings, int32_t n_readings) {
  return guarded([&] {
    require(n_readings >= 0, "n_readings is ", n_readings, ", but cannot be negative");
    given(run, "run").run.update({&given(readings, "readings"), std::size_t(n_readings)});
  });
}

fewsense_status fewsense_run_result(const fewsense_run* run, int32_t* label, double* probability,
                                    double* cost) {
  return guarded([&] {
    const fewsense::CascadeRun& cascade = given(run, "run").run;
    set_if_wanted(label, cascade.label());
    set_if_wanted(probability, cascade.probability());
    set_if_wanted(cost, cascade.cost());
  });
}

fewsense_status fewsense_run_outputs(const fewsense_run* run, double* outputs, double* deviations,
                                     int32_t n_outputs) {
  return guarded([&] {
    const fewsense::CascadeRun& cascade = given(run, "run").run;
    const auto values = array_of(outputs, "outputs", n_outputs, std::ssize(cascade.values()));
    require(deviations == nullptr || !cascade.deviations().empty(),
            "this design gives no standard deviations, so deviations must be NULL");
    std::ranges::copy(cascade.values(), values.begin());
    if (deviations != nullptr) std::ranges::copy(cascade.deviations(), deviations);
  });
}

int32_t fewsense_run_n_suspects(const fewsense_run* run) {
  return run == nullptr ? -1 : int32_t(run->run.suspects().size());
}

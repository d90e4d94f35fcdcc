#pragma once

// Each option is declared once, in its struct's `visit_fields`:
//
//   visit("dark", options.dark, Option{Role::instrument, "The mean count that ..."});
//
// Its type and default are the field's. Python's help, the command line and the baselines of an
// assessment all read this.

#include "core/record.hpp"

namespace fewsense {

/// What an option does, which decides whether the designs that ours is compared with share it.
enum class Role : std::uint8_t {
  /// The number of measurements. Null reads every column.
  size,
  /// Which method designs them.
  method,
  /// A setting of one method, which baselines drop.
  tuning,
  /// A setting of the model or decoder, which baselines share.
  model,
  /// The same, where it is the number of outputs. Giving it asks for this task.
  outputs,
  /// The same, where it says how much each class counts.
  class_weights,
  /// Measurements that the user has, in place of designed ones.
  given,
  /// A limit on the design. Baselines keep it if they can.
  limit,
  /// A limit that decides the size if that is not given.
  budget,
  /// A limit that names measurements which count towards the size.
  installed,
  /// What cannot be measured at all.
  unavailable,
  /// A fact about the instrument, which baselines share.
  instrument,
  /// The same, where it holds for masks but is 0 for the baseline of every column.
  mask_instrument,
  /// The instrument's whole exposure, which a curve against photons varies.
  exposure,
  /// The instrument's Gaussian noise, which scoring adds to the readings.
  noise,
  /// Whether the rows are a time series.
  time_order,
  /// When a cascade stops.
  stopping,
};

/// How users may write a value, where its type does not say.
enum class Form : std::uint8_t {
  plain,
  numbers,
  names,
  /// Some of the columns.
  columns,
  /// A number for each column, or one for all.
  per_column,
  /// The same, where a file holds it as a spectrum.
  spectrum,
  /// A number for some of the classes, by name.
  per_class,
  /// Sets of columns that count as one measurement.
  devices,
  regions,
  /// Each column's position, and a distance between positions.
  places,
  distance,
  /// Tables of measurements x columns, and a share of the exposure for each of their rows.
  masks,
  weights,
  shares,
  /// A length of time.
  duration,
  /// A table of candidates x columns.
  catalogue,
  /// A number for each column, of how much it counts, and a name for each, of its unit.
  importance,
  units,
};

constexpr std::array<std::string_view, 17> names_of(Role) {
  return {"size",          "method",     "tuning",          "model",    "outputs",
          "class_weights", "given",      "limit",           "budget",   "installed",
          "unavailable",   "instrument", "mask_instrument", "exposure", "noise",
          "time_order",    "stopping"};
}

constexpr std::array<std::string_view, 18> names_of(Form) {
  return {"plain",     "numbers", "names",    "columns",   "per_column", "spectrum",
          "per_class", "devices", "regions",  "places",    "distance",   "masks",
          "weights",   "shares",  "duration", "catalogue", "importance", "units"};
}

struct Option {
  Role role = Role::model;
  /// Sentences that are true in Python and on the command line alike.
  std::string_view help;
  Form form = Form::plain;
  /// A shorter name for the command line.
  std::string_view alias;
};

/// An option, with what its field says of it.
struct OptionSpec : Option {
  std::string_view name;
  /// "bool", "int", "float", "str" or "array".
  std::string_view type;
  /// An enum's names.
  std::vector<std::string_view> choices;
  Record default_value;
};

template <class T>
void describe_type(OptionSpec& spec) {
  if constexpr (is_a<T, std::optional>) {
    describe_type<typename T::value_type>(spec);
  } else if constexpr (std::is_enum_v<T>) {
    spec.type = "str";
    for (const std::string_view name : names_of(T{})) spec.choices.push_back(name);
  } else {
    spec.type = std::is_same_v<T, bool>          ? "bool"
                : std::is_integral_v<T>          ? "int"
                : std::is_floating_point_v<T>    ? "float"
                : std::is_same_v<T, std::string> ? "str"
                                                 : "array";
  }
}

template <class Options>
std::vector<OptionSpec> describe_options() {
  std::vector<OptionSpec> specs;
  Options defaults;
  visit_fields(defaults, [&]<class T>(std::string_view name, const T& field, Option option) {
    specs.push_back({option, name, {}, {}, Record::of(field)});
    describe_type<T>(specs.back());
  });
  return specs;
}

/// Several families have this one.
constexpr Option time_ordered_option{
    Role::time_order, "The rows are a time series, so those held out are blocks of neighbours."};

}  // namespace fewsense

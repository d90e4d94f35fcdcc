#pragma once

#include <span>

#include "core/examples.hpp"
#include "core/record.hpp"
#include "fewsense/design.hpp"

namespace fewsense {

/// The constant tables of a decoder's C export.
struct TableBytes {
  /// Those that follow from its readings and outputs alone, and those that could be smaller.
  Index fixed = 0;
  Index models = 0;

  Index total() const { return fixed + models; }
};

/// The part of a design that turns readings into an answer. It never changes once made.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual Index n_readings() const = 0;
  virtual Index n_outputs() const = 0;
  /// Readings are checked against this before they reach the decoder.
  virtual ValueRule reading_rule() const { return {.may_be_missing = true}; }
  virtual bool gives_deviations() const { return false; }
  virtual Index workspace_size() const { return 0; }

  /// Sets to NaN those of one sample's readings that cannot be believed, without allocating.
  /// Returns whether the rest are like those that the design knows.
  virtual bool screen(std::span<double> /*readings*/, std::span<double> /*workspace*/) const {
    return true;
  }
  /// For each reading or for none: the most rows in which it may keep one value, or 0 for any.
  virtual std::span<const Index> longest_runs() const { return {}; }

  /// Decodes one screened sample without allocating, as an instrument's control loop needs.
  /// `deviations` is empty unless they are wanted. Returns false if it gives no answer.
  virtual bool decode_one(std::span<const double> readings, std::span<double> values,
                          std::span<double> deviations, std::span<double> workspace) const = 0;

  /// Decodes rows [begin, end) into the same rows of `answers`, which are unset, on this thread.
  /// Override it where a product over the block, or skipping zeros, beats `decode_one` on each row,
  /// and leave to `decode_rows` any that `screen` might change or find unfamiliar.
  virtual void decode_block(const Data& readings, Index begin, Index end, Answers& answers) const;
  /// Screens and decodes them one by one.
  void decode_rows(const Data& readings, std::span<const Index> rows, Answers& answers) const;

  /// What the instrument reads from full-width rows. Override it where that is more than the sensed
  /// columns, the masks' sums or the projections.
  virtual Matrix measure(const Design& design, const Data& rows, const Context& context) const;

  /// Refuses a design, as read from a file, whose other parts do not fit this decoder.
  virtual void check(const Design& design) const;

  /// Only for the decoders of tasks that take `max_decoder_bytes`.
  virtual TableBytes table_bytes() const;

  /// What its task's `read_decoder` takes.
  virtual Record write() const = 0;
};

/// The label for a decoder's probabilities. Refuses those that overflowed; `row` is for the
/// message.
int likeliest_class(std::span<const double> probabilities, Index row);

/// Whether screening has killed a reading, or any of a sample's.
bool is_suspect(double given, double screened);
bool has_suspect(std::span<const double> given, std::span<const double> screened);

/// Refuses rows that do not have the columns that the design was made for.
void check_full_width(const Design& design, const Data& rows);
/// Refuses a table that does not have a column for each of its readings.
void check_readings(const Design& design, const Data& readings);

}  // namespace fewsense

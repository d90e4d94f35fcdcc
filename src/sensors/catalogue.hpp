// Sensors that each read a weighted sum of the columns: filters, lights or bands. They are designed
// as single columns are, in the table of what every candidate would read.
#pragma once

#include "fewsense/sensors.hpp"

namespace fewsense::sensors {

/// The examples with a column for each candidate, or as they are if the catalogue is empty. A
/// candidate with a NaN weight is missing in every row, and a warning says so.
Examples through_catalogue(const Examples& examples, const Matrix& catalogue,
                           std::vector<std::string>& warnings, const Context& context);

/// Turns a design from that table into one for the columns that were given.
void record_catalogue(const Examples& given, const Matrix& catalogue, Design& design);

}  // namespace fewsense::sensors

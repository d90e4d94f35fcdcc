#pragma once

#include "core/record.hpp"

namespace fewsense::spectra {

/// Gives a format 1 file's decoder a perfect instrument.
void migrate_instrument(Record& file);

/// `Task::migrate_format_1`.
void migrate_classifier(Record& file);
void migrate_unmixer(Record& file);

}  // namespace fewsense::spectra

#pragma once

#include "design/task.hpp"

namespace fewsense {

/// Rewrites a file of format 1, whose checksum has been verified, as format 2. Its "details" become
/// the "summary", and then the task's `migrate_format_1` rewrites its "options", "summary" and
/// "decoder". The file may be forged, so a migration checks every size that it relies on.
void migrate_format_1(Record& file, const Task& task);

}  // namespace fewsense

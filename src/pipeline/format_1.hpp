// The learned decoders of design format 1, rewritten as the stages of a `Pipeline`.
#pragma once

#include "core/record.hpp"

namespace fewsense::format_1 {

/// Each takes a file's "decoder", and returns what format 2 has there.
Record sensor_decoder(const Record& old);
Record projection_decoder(const Record& old);
/// Only where it has a "network".
Record count_decoder(const Record& old);

/// A `Task::migrate_format_1` that changes only the decoder.
template <Record (*rewrite)(const Record&)>
void migrate_decoder(Record& file) {
  file.set("decoder", rewrite(file.at("decoder")));
}

}  // namespace fewsense::format_1

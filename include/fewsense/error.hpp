#pragma once

#include <stdexcept>

namespace fewsense {

/// Data, options or a design file that cannot be used. The message names the cause.
class InvalidInput : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A file could not be read or written. A failed write leaves any earlier file as it was.
class FileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `Context::cancelled` returned true.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace fewsense

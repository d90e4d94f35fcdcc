#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

namespace fewsense {

/// Data, options or a design file that cannot be used. The message names the cause.
class InvalidInput : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A file could not be read or written. A failed write leaves any earlier file as it was.
class FileError : public std::system_error {
 public:
  FileError(std::error_code cause, const std::string& attempt)
      : std::system_error(cause, attempt) {}
};

/// `Context::cancelled` returned true.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

}  // namespace fewsense

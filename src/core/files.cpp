#include "core/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "core/require.hpp"

namespace fewsense {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

void check_errno(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

}  // namespace

std::string read_file(const fs::path& path, std::uintmax_t max_bytes) {
  try {
    const std::uintmax_t size = fs::file_size(path);
    require(size <= max_bytes, "the file has ", size, " bytes, but the limit is ", max_bytes);
    const File file(std::fopen(path.c_str(), "rb"));
    check_errno(file != nullptr);
    std::string contents(size, '\0');
    contents.resize(std::fread(contents.data(), 1, size, file.get()));
    check_errno(std::ferror(file.get()) == 0);
    return contents;
  } catch (const std::system_error& error) {
    throw FileError(error.code(), concat("cannot read ", path.string()));
  }
}

void write_file_atomically(const fs::path& path, std::string_view contents) {
  std::error_code ignored;
  const fs::file_status earlier = fs::status(path, ignored);
  if (fs::exists(earlier) && !fs::is_regular_file(earlier)) {
    throw FileError(std::make_error_code(std::errc::invalid_argument),
                    concat("cannot write ", path.string(), ", which is not an ordinary file"));
  }
  fs::path temporary;
  try {
    // Through a symbolic link, it is the link's target that is replaced.
    const fs::path target = fs::weakly_canonical(path);
    temporary = target.parent_path() / concat(".fewsense-", std::random_device()(), ".tmp");
    const File file(std::fopen(temporary.c_str(), "wbx"));
    check_errno(file != nullptr);
    if (fs::exists(earlier)) fs::permissions(temporary, earlier.permissions());
    check_errno(std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
                std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0);
    fs::rename(temporary, target);
  } catch (const std::system_error& error) {
    fs::remove(temporary, ignored);
    throw FileError(error.code(), concat("cannot write ", path.string()));
  }
}

}  // namespace fewsense

#include "core/files.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "fewsense/error.hpp"

namespace fewsense {
namespace {

namespace fs = std::filesystem;

class AtomicWrites : public testing::Test {
 protected:
  AtomicWrites() {
    fs::create_directory(folder_);
    write_file_atomically(path_, "earlier");
  }
  ~AtomicWrites() override { fs::remove_all(folder_); }

  std::string contents() const { return read_file(path_, 1'000'000); }
  auto n_files() const { return std::distance(fs::directory_iterator(folder_), {}); }

  const fs::path folder_ = testing::TempDir() + "fewsense_files_" + std::to_string(getpid());
  const fs::path path_ = folder_ / "file";
};

TEST_F(AtomicWrites, KeepLinksAndPermissions) {
  fs::permissions(path_, fs::perms(0640));
  fs::create_symlink("file", folder_ / "link");
  write_file_atomically(folder_ / "link", "later");
  EXPECT_EQ(contents(), "later");
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms(0640));
  EXPECT_EQ(n_files(), 2);
}

TEST_F(AtomicWrites, LeaveTheEarlierFileWhenTheDiskIsFull) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  // The shorter text fails only when it is flushed.
  for (const std::size_t size : {101, 100'000}) {
    setrlimit(RLIMIT_FSIZE, &small);
    EXPECT_THROW(write_file_atomically(path_, std::string(size, 'x')), FileError);
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_EQ(contents(), "earlier");
    EXPECT_EQ(n_files(), 1);
  }
  std::signal(SIGXFSZ, handler);
}

TEST_F(AtomicWrites, NeverMixTwoWriters) {
  const auto write_and_read = [&](char letter) {
    for (int round = 0; round < 10; ++round) {
      write_file_atomically(path_, std::string(50'000, letter));
      const std::string found = contents();
      EXPECT_TRUE(found == std::string(50'000, 'a') || found == std::string(50'000, 'b'));
    }
  };
  std::thread other(write_and_read, 'a');
  write_and_read('b');
  other.join();
}

TEST_F(AtomicWrites, RefuseWhatIsNoFile) {
  EXPECT_THROW(write_file_atomically(folder_, "text"), FileError);
  EXPECT_THROW(write_file_atomically(folder_ / "absent" / "file", "text"), FileError);
  EXPECT_THROW(read_file(folder_, 100), FileError);
  EXPECT_THROW(read_file(path_, 6), InvalidInput);
}

}  // namespace
}  // namespace fewsense

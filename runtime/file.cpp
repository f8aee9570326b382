#include "runtime/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <vector>

#include "kernels/core/error.h"

namespace ws {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path) {
  const int number = errno;
  fail(number == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::io, "cannot {} {}: {}", action, path,
       std::generic_category().message(number));
}

struct Descriptor {
  int value;
  ~Descriptor() {
    if (value >= 0) close(value);
  }
};

}  // namespace

SharedBytes map_file(const std::string& path) {
  // Non-blocking, so that a named pipe is refused instead of waited for.
  const Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.value < 0 || fstat(file.value, &status) != 0) fail_with_errno("open", path);
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::io, "cannot open {}: it is {}", path, S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.value, 0);
  if (data == MAP_FAILED) fail_with_errno("map", path);
  return {std::shared_ptr<void>(data, [size](void* mapping) { munmap(mapping, size); }),
          {static_cast<const std::byte*>(data), size}};
}

SharedBytes copy_bytes(const void* data, size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  const auto copy = std::make_shared<const std::vector<std::byte>>(first, first + size);
  return {copy, *copy};
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  // The rename would replace a device such as /dev/null, or a link instead of the file that it leads to.
  std::error_code missing;
  if (const auto target = std::filesystem::canonical(path_, missing); !missing) {
    if (!std::filesystem::is_regular_file(target))
      fail(ErrorCode::io, "cannot write {}: it is not a regular file", path_);
    path_ = target;
  }
  temporary_ = fmt::format("{}{}{:08x}", path_, kTemporaryMark, std::random_device()());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno("write", path_);
  // A private file stays private when it is replaced.
  if (struct stat old{}; stat(path_.c_str(), &old) == 0) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write_at(size_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno("write", path_);
    bytes.remove_prefix(written);
    offset += written;
  }
  size_ = std::max(size_, offset);
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno("write", path_);
  temporary_.clear();
  // Makes the rename itself durable. Not every file system can, and the file is whole either way.
  const Descriptor folder{open(std::filesystem::absolute(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC)};
  if (folder.value >= 0) fsync(folder.value);
}

FolderLock::FolderLock(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_with_errno("open", path);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
  const Descriptor closer{descriptor_};
  if (errno == EWOULDBLOCK) fail(ErrorCode::io, "cannot write {}: another writer is at work there", path);
  fail_with_errno("lock", path);
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace ws

// Whole-file reading and writing. Failures name the path and the system's reason.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ws {

// Read-only bytes, alive for as long as any copy of this is.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

SharedBytes map_file(const std::string& path);
SharedBytes copy_bytes(const void* data, size_t size);

// Written beside its path and renamed on commit, so that a crash or a full disk leaves the old file or the new one.
class AtomicFile {
 public:
  static constexpr std::string_view kTemporaryMark = ".partial-";

  explicit AtomicFile(std::string path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes) { write_at(size_, bytes); }
  void write_at(size_t offset, std::string_view bytes);
  void commit();

 private:
  std::string path_, temporary_;
  int descriptor_ = -1;
  size_t size_ = 0;
};

// Keeps other writers, in any process, out of a folder.
class FolderLock {
 public:
  explicit FolderLock(const std::string& path);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace ws

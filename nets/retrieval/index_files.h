// An index on disk: a folder of immutable files, named by their checksums, under one manifest (docs/formats.md).
#pragma once

#include <optional>
#include <vector>

#include "runtime/container.h"

namespace ws {

struct Manifest {
  std::string method, model_checksum, model_path;
  int64_t descriptor_size, dimensions, images;
  std::string fit;  // A file's name, or empty where descriptors are not whitened.
  std::vector<std::string> segments;
};

struct Segment {
  ConstView descriptors;   // f16 [images, dimensions], of unit length.
  ConstView ids;           // i64 [images], holding the host's unsigned ids.
  ConstView names;         // u8: each name, then a zero byte.
  ConstView name_offsets;  // i64 [images]
  SharedBytes file;

  int64_t size() const { return ids.shape[0]; }
  const char* name(int64_t row) const { return names.as<char>() + name_offsets.as<int64_t>()[row]; }
};

struct Fit {
  ConstView mean, projection;  // As pack_whitening takes them.
  SharedBytes file;
};

struct IndexFiles {
  Manifest manifest;
  std::optional<Fit> fit;
  std::vector<Segment> segments;
};

// Maps and checks every file. It is safe beside a writer.
IndexFiles read_index(const std::string& folder);

// The one writer of a folder. Whatever it wrote but did not commit goes when it does.
class IndexWriter {
 public:
  // Makes the folder, or takes one that is empty or holds an index.
  explicit IndexWriter(std::string folder);
  ~IndexWriter();

  // Each returns its file's name, for the manifest.
  std::string write(const Fit& fit) const;
  std::string write(const Segment& segment) const;
  // Replaces the old index, all at once.
  void commit(const Manifest& manifest) const;

 private:
  std::string folder_;
  bool made_folder_;
  FolderLock lock_;
};

}  // namespace ws

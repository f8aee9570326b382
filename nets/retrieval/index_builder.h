#pragma once

#include <unordered_set>

#include "kernels/conv/filter.h"
#include "nets/retrieval/index_files.h"

namespace ws {

struct IndexedModel {
  std::string checksum, path;
  int64_t descriptor_size;
};

// Writes a CroW index from descriptors. The first kMostFitImages of them fit the whitening; after that they stream to
// disk, so memory does not grow with the collection but for the set of ids.
class IndexBuilder {
 public:
  static constexpr int64_t kSegmentImages = 1 << 16;

  IndexBuilder(const std::string& folder, const IndexedModel& model, int threads);

  // A refused image leaves the builder as it was.
  void add(uint64_t id, std::string_view name, std::span<const float> descriptor);
  void commit();

 private:
  void flush(bool final);
  void learn_fit();
  void encode_pending();
  void write_segment();

  IndexWriter writer_;
  Manifest manifest_;
  Device device_;
  bool fitted_ = false, closed_ = false;
  std::optional<Filter> whitening_;
  std::unordered_set<uint64_t> used_ids_;
  std::vector<float> pending_;  // Descriptors that are not encoded yet.

  // The segment under way.
  std::vector<Half> encoded_;
  std::vector<uint64_t> ids_;
  std::string names_;
  std::vector<int64_t> name_offsets_;
};

}  // namespace ws

#pragma once

#include <list>
#include <mutex>

#include "kernels/conv/filter.h"
#include "nets/retrieval/index_files.h"

namespace ws {

struct Hit {
  uint64_t id;
  const char* name;  // Lives as long as the index.
  float score;       // A cosine.
};

// The values are those of ws_expansion in the C API.
enum class Expansion { none, global };

// An open CroW index, searched exhaustively. Immutable, and shared by threads.
class Index {
 public:
  Index(const std::string& folder, const Device& device);

  const Manifest& manifest() const { return files_.manifest; }
  // The best `top` images, or all if there are fewer. Ties go to the image that was added first.
  std::vector<Hit> search(std::span<const float> descriptor, int64_t top, Expansion expansion) const;

 private:
  struct Workspace {
    cuda::Handle stream;
    Buffer memory;
  };

  struct Ranking {
    std::vector<float> query, scores;  // The query as the index stores its images.
    std::vector<int64_t> rows;
  };

  Ranking rank(Workspace& workspace, std::span<const float> vector, bool whitened, int64_t top) const;
  std::pair<const Segment*, int64_t> locate(int64_t row) const;

  Device device_;
  IndexFiles files_;
  std::optional<Filter> whitening_;
  std::vector<Buffer> uploads_;  // Each segment's descriptors, on a GPU.
  std::vector<int64_t> segment_starts_;
  // Searches borrow these, because freeing GPU memory would stall the host's streams.
  mutable std::mutex idle_mutex_;
  mutable std::list<Workspace> idle_;
};

}  // namespace ws

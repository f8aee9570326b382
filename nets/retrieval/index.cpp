#include "nets/retrieval/index.h"

#include <algorithm>
#include <tuple>

#include "kernels/core/carver.h"
#include "kernels/normalize/normalize.h"
#include "kernels/score/score.h"
#include "kernels/top_k/top_k.h"
#include "kernels/whiten/whiten.h"

namespace ws {
namespace {

// The paper's ten neighbours, but no more than a twentieth of the collection: in a small one they would be strangers.
int64_t expansion_count(int64_t images) { return std::clamp<int64_t>(images / 20, 1, 10); }

}  // namespace

Index::Index(const std::string& folder, const Device& device) : device_(device), files_(read_index(folder)) {
  if (files_.fit) whitening_ = pack_whitening(device, files_.fit->mean, files_.fit->projection);
  int64_t start = 0;
  for (const Segment& segment : files_.segments) {
    segment_starts_.push_back(start);
    start += segment.size();
    if (device.is_cuda())
      uploads_.push_back(Buffer::upload(device, segment.descriptors.data, segment.descriptors.bytes()));
  }
}

std::pair<const Segment*, int64_t> Index::locate(int64_t row) const {
  const size_t segment =
      std::upper_bound(segment_starts_.begin(), segment_starts_.end(), row) - segment_starts_.begin() - 1;
  return {&files_.segments[segment], row - segment_starts_[segment]};
}

Index::Ranking Index::rank(Workspace& workspace, std::span<const float> vector, bool whitened, int64_t top) const {
  const int64_t images = manifest().images, dimensions = manifest().dimensions;
  const size_t scratch_bytes = std::max(top_k_scratch_bytes(device_, {1, images}, top),
                                        whitening_ ? conv_scratch_bytes(*whitening_, device_) : 0);
  const auto lay_out = [&](Carver& carver) {
    return std::tuple{carver.take<float>(std::ssize(vector)),
                      carver.take<float>(dimensions),
                      carver.take<float>(images),
                      carver.take<float>(top),
                      carver.take<int64_t>(top),
                      carver.take<std::byte>(static_cast<int64_t>(scratch_bytes))};
  };
  if (const size_t bytes = carved_bytes(lay_out); workspace.memory.size() < bytes)
    workspace.memory = Buffer(device_, bytes);
  Carver carver(workspace.memory.span());
  const auto [given, normalized, all_scores, best_scores, best_rows, scratch] = lay_out(carver);
  const Queue queue{device_, workspace.stream.get(), {scratch, scratch_bytes}};
  const View input{given, DType::f32, {1, std::ssize(vector)}}, query{normalized, DType::f32, {1, dimensions}};
  copy(queue, given, vector.data(), vector.size_bytes());
  if (whitening_ && !whitened) {
    whiten(queue, *whitening_, input, query);
  } else {
    l2_normalize(queue, input, query);
  }
  for (size_t i = 0; i < files_.segments.size(); ++i) {
    ConstView database = files_.segments[i].descriptors;
    if (device_.is_cuda()) database.data = uploads_[i].data();
    score(queue, query, database, {all_scores + segment_starts_[i], DType::f32, {1, database.shape[0]}});
  }
  top_k(queue, {all_scores, DType::f32, {1, images}}, {best_scores, DType::f32, {1, top}},
        {best_rows, DType::i64, {1, top}});
  Ranking ranking{std::vector<float>(dimensions), std::vector<float>(top), std::vector<int64_t>(top)};
  copy(queue, ranking.query.data(), normalized, query.bytes());
  copy(queue, ranking.scores.data(), best_scores, sizeof(float) * top);
  copy(queue, ranking.rows.data(), best_rows, sizeof(int64_t) * top);
  wait(queue);
  return ranking;
}

std::vector<Hit> Index::search(std::span<const float> descriptor, int64_t top, Expansion expansion) const {
  require(std::ssize(descriptor) == manifest().descriptor_size, "the descriptor has {} values, expected {}",
          descriptor.size(), manifest().descriptor_size);
  top = std::min(top, manifest().images);
  if (top <= 0) return {};
  const DeviceScope scope(device_);
  std::list<Workspace> borrowed;
  if (const std::lock_guard lock(idle_mutex_); !idle_.empty()) borrowed.splice(borrowed.end(), idle_, idle_.begin());
  if (borrowed.empty()) borrowed.push_back({create_stream(device_)});

  const bool expand = expansion == Expansion::global;
  Ranking ranking = rank(borrowed.front(), descriptor, false, expand ? expansion_count(manifest().images) : top);
  if (expand) {
    for (const int64_t row : ranking.rows) {
      const auto [segment, local] = locate(row);
      const Half* neighbour = segment->descriptors.as<Half>() + local * manifest().dimensions;
      for (float& value : ranking.query) value += to_float(*neighbour++);
    }
    ranking = rank(borrowed.front(), ranking.query, true, top);
  }
  std::vector<Hit> hits;
  for (int64_t i = 0; i < top; ++i) {
    const auto [segment, local] = locate(ranking.rows[i]);
    // Descriptors are stored in f16, which can take a cosine just past 1.
    hits.push_back(
        {segment->ids.as<uint64_t>()[local], segment->name(local), std::clamp(ranking.scores[i], -1.0f, 1.0f)});
  }
  const std::lock_guard lock(idle_mutex_);
  idle_.splice(idle_.end(), borrowed);
  return hits;
}

}  // namespace ws

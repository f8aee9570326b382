#include "nets/retrieval/index_builder.h"

#include <algorithm>
#include <cmath>

#include "kernels/layout/layout.h"
#include "kernels/whiten/whiten.h"
#include "nets/retrieval/whitening_fit.h"

namespace ws {

static_assert(IndexBuilder::kSegmentImages % kMostFitImages == 0);

IndexBuilder::IndexBuilder(const std::string& folder, const IndexedModel& model, int threads)
    : writer_(folder),
      manifest_{"crow", model.checksum, model.path, model.descriptor_size, model.descriptor_size, 0},
      device_(cpu_device(threads)) {}

void IndexBuilder::add(uint64_t id, std::string_view name, std::span<const float> descriptor) {
  constexpr size_t kMaxNameBytes = 8192;
  require(!closed_, "the builder is closed: it has committed, or has failed to write");
  require(std::ssize(descriptor) == manifest_.descriptor_size, "the descriptor has {} values, expected {}",
          descriptor.size(), manifest_.descriptor_size);
  require(std::all_of(descriptor.begin(), descriptor.end(), [](float value) { return std::isfinite(value); }),
          "the descriptor holds NaN or infinity");
  require(name.size() <= kMaxNameBytes, "the name has {} bytes, expected at most {}", name.size(), kMaxNameBytes);
  require(manifest_.images < Shape::kMaxSize, "an index holds at most 2^30 images");
  require(used_ids_.insert(id).second, "id {} is already in the index", id);
  closed_ = true;  // Unless all of this succeeds.
  pending_.insert(pending_.end(), descriptor.begin(), descriptor.end());
  ids_.push_back(id);
  name_offsets_.push_back(std::ssize(names_));
  names_.append(name).push_back('\0');
  if (++manifest_.images % kMostFitImages == 0) flush(false);
  closed_ = false;
}

void IndexBuilder::commit() {
  require(!closed_, "the builder is closed: it has committed, or has failed to write");
  require(manifest_.images > 0, "no image was added, so there is nothing to index");
  closed_ = true;
  flush(true);
  writer_.commit(manifest_);
}

void IndexBuilder::flush(bool final) {
  if (!fitted_) learn_fit();
  encode_pending();
  if (std::ssize(ids_) == kSegmentImages || (final && !ids_.empty())) write_segment();
}

void IndexBuilder::learn_fit() {
  const int64_t width = manifest_.descriptor_size;
  const WhiteningFit learned = fit_whitening(pending_, width);
  fitted_ = true;
  if (learned.mean.empty()) return;
  manifest_.dimensions = std::ssize(learned.projection) / width;
  const Fit fit{{learned.mean.data(), DType::f32, {width}},
                {learned.projection.data(), DType::f32, {manifest_.dimensions, width}}};
  manifest_.fit = writer_.write(fit);
  whitening_ = pack_whitening(device_, fit.mean, fit.projection);
}

void IndexBuilder::encode_pending() {
  const int64_t rows = std::ssize(pending_) / manifest_.descriptor_size;
  const Shape shape{rows, manifest_.dimensions};
  const Buffer scratch(device_, whitening_ ? conv_scratch_bytes(*whitening_, device_) : 0);
  int32_t overflow = 0;
  const Queue queue{device_, nullptr, scratch.span(), &overflow};
  std::vector<float> whitened(whitening_ ? shape.count() : 0);
  if (whitening_)
    whiten(queue, *whitening_, {pending_.data(), DType::f32, {rows, manifest_.descriptor_size}},
           {whitened.data(), DType::f32, shape});
  const size_t first = encoded_.size();
  encoded_.resize(first + shape.count());
  convert_type(queue, {(whitening_ ? whitened : pending_).data(), DType::f32, shape},
               {encoded_.data() + first, DType::f16, shape});
  require(overflow == 0, "the descriptors are not of unit length");
  pending_.clear();
}

void IndexBuilder::write_segment() {
  const int64_t rows = std::ssize(ids_);
  manifest_.segments.push_back(writer_.write(Segment{{encoded_.data(), DType::f16, {rows, manifest_.dimensions}},
                                                     {ids_.data(), DType::i64, {rows}},
                                                     {names_.data(), DType::u8, {std::ssize(names_)}},
                                                     {name_offsets_.data(), DType::i64, {rows}}}));
  encoded_.clear();
  ids_.clear();
  names_.clear();
  name_offsets_.clear();
}

}  // namespace ws

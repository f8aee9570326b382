#include "nets/retrieval/whitening_fit.h"

#include <Eigen/Eigenvalues>
#include <algorithm>

namespace ws {
namespace {

// The best of the powers of two on collections of 32 to 1,500 warped crops of street photos (docs/search.md).
constexpr int64_t kImagesPerWhitenedDirection = 64;
// Relative to the largest variance; anything less is the rounding of f32.
constexpr float kLeastVariance = 1e-6f;

}  // namespace

WhiteningFit fit_whitening(std::span<const float> descriptors, int64_t width) {
  const int64_t count = std::ssize(descriptors) / width;
  if (count < kLeastFitImages) return {};
  const Eigen::Map<const Eigen::MatrixXf> samples(descriptors.data(), width, count);  // One in each column.
  const Eigen::VectorXf mean = samples.rowwise().mean();
  const Eigen::MatrixXf centred = samples.colwise() - mean;

  // With fewer samples than dimensions, their Gram matrix is smaller than the covariance and has the same spectrum.
  const bool by_gram = count < width;
  const int64_t size = std::min(count, width);
  Eigen::MatrixXf scatter = Eigen::MatrixXf::Zero(size, size);
  if (by_gram) {
    scatter.selfadjointView<Eigen::Lower>().rankUpdate(centred.transpose());
  } else {
    scatter.selfadjointView<Eigen::Lower>().rankUpdate(centred);
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> solver(scatter);
  const Eigen::VectorXf variances = solver.eigenvalues().reverse() / static_cast<float>(count - 1);
  const int64_t rank = (variances.array() > kLeastVariance * std::max(variances[0], kLeastVariance)).count();
  // Copies of a few images are still only a few images.
  const int64_t distinct = rank > size / 2 ? count : rank + 1;
  if (solver.info() != Eigen::Success || distinct < kLeastFitImages) return {};

  const int64_t dimensions = std::min(rank, kMostWhitenedDimensions);
  Eigen::MatrixXf directions = solver.eigenvectors().rightCols(dimensions).rowwise().reverse();
  if (by_gram) directions = (centred * directions).colwise().normalized();
  const float least_scaled = variances[std::clamp<int64_t>(distinct / kImagesPerWhitenedDirection, 1, dimensions) - 1];
  for (int64_t i = 0; i < dimensions; ++i) {
    // An eigenvector's sign is arbitrary; fixing it makes the fit repeatable.
    const float sign = directions.col(i).maxCoeff() >= -directions.col(i).minCoeff() ? 1 : -1;
    directions.col(i) *= sign / std::sqrt(std::max(variances[i], least_scaled));
  }
  return {{mean.data(), mean.data() + width}, {directions.data(), directions.data() + directions.size()}};
}

}  // namespace ws

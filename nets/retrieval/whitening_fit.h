// Learns PCA whitening from a collection's own descriptors, as much of it as the collection can support.
//
// Full whitening gives every direction the same variance. With few samples most directions are noise, and amplifying
// them makes all images equally far apart. So only the leading n / 64 directions are whitened, and the others keep
// their relative sizes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ws {

// Below this, even the mean says more about the particular images than about images, and nothing is learned.
inline constexpr int64_t kLeastFitImages = 32;
inline constexpr int64_t kMostFitImages = 16384;
inline constexpr int64_t kMostWhitenedDimensions = 512;

// Both are empty where descriptors are to be used as they are.
struct WhiteningFit {
  std::vector<float> mean;        // [width]
  std::vector<float> projection;  // [dimensions][width]
};

WhiteningFit fit_whitening(std::span<const float> descriptors, int64_t width);

}  // namespace ws

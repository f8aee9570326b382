// An image of any size to its words.
//
// Nothing is shrunk away and nothing is capped. An image with a side over the model's max_side is read in overlapping
// tiles, and a word that every tile cuts gets a window of its own. Lettering too large for the network is read from
// copies at a third of the size, a ninth, and so on. The places that have small words are read again at twice the size.
#pragma once

#include "nets/fots/window_reader.h"

namespace ws {

struct SpotOptions {
  ReadOptions reading;
  std::vector<float> scales;  // If there are any, the whole image is read at each, and at no other.
  float min_score = 0.5f;
};

struct Spotted {
  std::vector<Word> words;  // In reading order, and in the image's pixels.
  size_t unsure = 0;        // Left out, because their score is under min_score.
};

// Host memory; blocks.
Spotted spot(WindowReader& reader, const ImageView& image, const SpotOptions& options);

}  // namespace ws

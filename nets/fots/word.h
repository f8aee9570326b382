#pragma once

#include <string>

#include "kernels/nms/geometry.h"
#include "kernels/word_boxes/word_boxes.h"

namespace ws {

struct Word {
  WordBox box;
  std::string text;
  int characters = 0;
  float score = 0;  // The probability of the text, as a geometric mean over its characters. 0 if there are none.
  bool in_lexicon = false;
  int line = 0;
};

// Clockwise from the start of the text's top edge.
inline Quad corners_of(const WordBox& box) {
  const float cosine = std::cos(box.angle_rad), sine = std::sin(box.angle_rad);
  Quad quad{};
  for (int corner = 0; corner < 4; ++corner) {
    const float along = (corner == 1 || corner == 2 ? 0.5f : -0.5f) * box.width;
    const float down = (corner < 2 ? -0.5f : 0.5f) * box.height;
    quad.x[corner] = box.x + along * cosine - down * sine;
    quad.y[corner] = box.y + along * sine + down * cosine;
  }
  return quad;
}

}  // namespace ws

#pragma once

#include <vector>

#include "nets/fots/word.h"

namespace ws {

// Lines from top to bottom, and their words from left to right, as seen along the text's usual direction. Columns of
// prose are read one after the other; a table or a receipt row by row. A sign at an angle of its own is read whole.
// Numbers the lines from 0.
void put_in_reading_order(std::vector<Word>& words);

}  // namespace ws

// One pass of FOTS over one window of an image: pixels, shared features, boxes, a strip of crops, strings.
//
// On a GPU all of that is enqueued at a fixed capacity, and the counts come back with the strings. If there was more
// text than fitted, further strips are read from the same features. On the CPU each step is as large as its count.
#pragma once

#include "kernels/preprocess/preprocess.h"
#include "nets/fots/lexicon.h"
#include "nets/fots/word.h"
#include "runtime/context.h"

namespace ws {

inline constexpr int kStripWords = 256;

struct ReadOptions {
  WordBoxParams boxes;
  const Lexicon* lexicon = nullptr;
};

// Of the resized image. The network's input is this, padded to multiples of 32.
struct ImageWindow {
  ResizedPart part;
  int height, width;
};

// In the device's memory.
struct StripResults {
  float* boxes;              // [kStripWords, 6]
  int64_t* labels;           // [kStripWords, kMaxWordColumns]
  int64_t* lengths;          // [kStripWords]
  float* log_probabilities;  // [kStripWords]
  int64_t* counts;           // [3]: the words here, the words found, and the cells of text that were passed over.
};

class WindowReader {
 public:
  // The context is on the model's detector_graph. Everything lives in its arena.
  explicit WindowReader(Context& detector);

  const Model& model() const { return detector_.model(); }
  // Covers every image that is at most this high and this wide.
  RunSize largest_size(int64_t height, int64_t width) const;

  // For a GPU, copies a host image to it. The result serves until the next call of this.
  ImageView on_device(const ImageView& image);
  // Blocks. Boxes are in the window's pixels.
  std::vector<Word> read(const ImageView& image, const ImageWindow& window, const ReadOptions& options);
  // The first strip only.
  void enqueue(const ImageView& image, const WordBoxParams& params, const StripResults& results, void* stream,
               int32_t* overflow);

 private:
  class Pass;

  RunSize run_size(int image_width, int height, int width) const;
  Job job(const ImageView& image, const ImageWindow& window) const;
  RunSize strip_size(int64_t columns) const;
  Executor& reader_for(DType dtype, std::span<std::byte> arena);

  Context& detector_;
  cuda::Handle upload_stream_;
  Executor reader_;
  std::optional<Executor> f32_reader_;
  int64_t channels_, most_columns_;
  size_t arena_bytes_;
  std::byte* arena_ = nullptr;
  int64_t expected_cells_;
};

}  // namespace ws

#include "nets/fots/window_reader.h"

#include <bit>

#include "kernels/copy/strided.h"
#include "kernels/core/carver.h"
#include "kernels/core/window.h"
#include "kernels/cpu/parallel.h"
#include "kernels/ctc/decode.h"
#include "kernels/layout/layout.h"
#include "kernels/word_strip/word_strip.h"
#include "nets/fots/network.h"

namespace ws {
namespace {

constexpr int64_t kUsualCells = 8192;  // Of text. A street scene at 1280x720 has one or two thousand.
constexpr int64_t kGpuColumns = 4096, kCpuColumns = 1024;  // The CPU's strip stays in its caches.
// The beam is there for the score: it adds up a string's alignments, where the best path is only one of them.
constexpr int kBeamWidth = 4;
constexpr CtcParams kCtc{CtcScores::logits, CtcLayout::batch_first};

struct Workspace {
  View boxes, counts, lengths, starts, rois, taken, labels, label_counts, log_probabilities;
};

Workspace lay_out(Carver& carver, int64_t cells, int64_t columns) {
  const auto take = [&](DType dtype, const Shape& shape) {
    return View{carver.take<std::byte>(shape.count() * static_cast<int64_t>(size_of(dtype))), dtype, shape};
  };
  return {take(DType::f32, {cells + kStripWords, kWordBoxFloats}),  // A strip's worth can be copied from any row.
          take(DType::i64, {2}),
          take(DType::i64, {kStripWords}),
          take(DType::i64, {kStripWords}),
          take(DType::f32, {columns, kStripRoiFloats}),
          take(DType::i64, {2}),
          take(DType::i64, {kStripWords, 1, kMaxWordColumns}),
          take(DType::i64, {kStripWords, 1}),
          take(DType::f32, {kStripWords, 1})};
}

View first_rows(const View& view, int64_t rows) { return {view.data, view.dtype, with_size(view.shape, 0, rows)}; }

template <class T>
std::vector<T> fetch(const Queue& queue, const void* source, int64_t count) {
  std::vector<T> values(count);
  copy(queue, values.data(), source, sizeof(T) * count);
  return values;
}

float score_of(double log_probability, int characters) {
  const double score = characters > 0 ? std::exp(log_probability / characters) : 0;
  return score > 0 ? static_cast<float>(std::min(score, 1.0)) : 0;
}

// How much likelier a word is for being in the lexicon, as a log: it is one of so many words, where a free reading is
// one of about 24 to the power of its length.
double log_gain(const Lexicon& lexicon, int characters) {
  return std::max(0.0, characters * std::log(24.0) - std::log(static_cast<double>(lexicon.size())));
}

// The lexicon's likeliest word replaces the free reading if its gain, and a little more, makes up the difference.
void consult(const Lexicon& lexicon, std::span<const float> logits, double log_probability, Word& word) {
  constexpr double kSlack = 4;
  const auto match = lexicon.likeliest(logits, log_probability - log_gain(lexicon, word.characters) - kSlack);
  if (!match) return;
  const double each = score_of(match->log_probability, match->characters);
  const double favoured = each * std::exp(log_gain(lexicon, match->characters) / match->characters);
  const auto score = static_cast<float>(favoured / (favoured + 1 - each));
  // A sure reading is never traded for a doubtful one.
  if (score >= std::min(0.9f * word.score, 0.5f)) word = {word.box, match->word, match->characters, score, true};
}

}  // namespace

// What follows the detector, for one window.
class WindowReader::Pass {
 public:
  Pass(WindowReader& owner, const Queue& queue, std::span<const View> maps)
      : owner_(owner),
        reader_(owner.reader_for(maps[0].dtype, queue.scratch.first(owner.arena_bytes_))),
        queue_(queue),
        features_(maps[0]),
        geometry_(maps[1]),
        cells_(pixel_count(map_size("geometry", geometry_.shape))),
        columns_(std::clamp<int64_t>(cells_ / 8, kMaxWordColumns + 8, owner.most_columns_)) {
    Carver carver(queue.scratch.subspan(owner.arena_bytes_));
    work_ = lay_out(carver, cells_, columns_);
    queue_.scratch = queue.scratch.subspan(owner.arena_bytes_ + carver.used_bytes());
  }

  std::vector<Word> read_all(const ReadOptions& options) {
    std::vector<Word> words;
    find_boxes(options.boxes, owner_.expected_cells_);
    for (;;) {
      const int64_t first = std::ssize(words);
      read_strip(first, true);
      const Strip strip = fetch_strip(first);
      if (strip.counts[1] > 0) {
        owner_.expected_cells_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(capacity_ + strip.counts[1]));
        find_boxes(options.boxes, owner_.expected_cells_);
        continue;
      }
      for (int64_t slot = 0; slot < strip.taken[0]; ++slot) words.push_back(word_of(strip, slot));
      if (options.lexicon && strip.taken[0] > 0) look_up(*options.lexicon, strip, std::span(words).subspan(first));
      if (std::ssize(words) >= strip.counts[0]) break;
    }
    // Dense pages tend to follow each other, but should not slow down the photos after them.
    if (std::ssize(words) < kStripWords / 4) owner_.expected_cells_ = kUsualCells;
    return words;
  }

  void enqueue_first(const WordBoxParams& params, const StripResults& results) {
    find_boxes(params, 2 * kUsualCells);
    read_strip(0, false);
    copy(queue_, results.boxes, work_.boxes.data, sizeof(WordBox) * kStripWords);
    copy(queue_, results.labels, work_.labels.data, work_.labels.bytes());
    copy(queue_, results.lengths, work_.label_counts.data, work_.label_counts.bytes());
    copy(queue_, results.log_probabilities, work_.log_probabilities.data, work_.log_probabilities.bytes());
    copy(queue_, results.counts, work_.taken.data, sizeof(int64_t));
    copy(queue_, results.counts + 1, work_.counts.data, work_.counts.bytes());
  }

 private:
  struct Strip {
    std::vector<int64_t> counts, taken, labels, label_counts;
    std::vector<float> log_probabilities;
    std::vector<WordBox> boxes;
  };

  void find_boxes(const WordBoxParams& params, int64_t gpu_cells) {
    capacity_ = queue_.is_cuda() ? std::min(gpu_cells, cells_) : cells_;
    zero(queue_, work_.boxes.data, sizeof(WordBox) * (queue_.is_cuda() ? capacity_ + kStripWords : kStripWords));
    word_boxes(queue_, params, {geometry_, first_rows(work_.boxes, capacity_), work_.counts});
  }

  void read_strip(int64_t first, bool blocking) {
    plan_word_strip(queue_, {first_rows(work_.boxes, capacity_), first_rows(work_.counts, 1), first, work_.lengths,
                             work_.starts, work_.rois, work_.taken});
    const int64_t columns = queue_.is_cuda() ? columns_ : std::max<int64_t>(work_.taken.as<int64_t>()[1], 1);
    reader_.bind(owner_.strip_size(columns), SIZE_MAX);
    const std::span<const View> inputs = reader_.inputs();
    crop_word_strip(queue_, features_, work_.rois, inputs[0]);
    copy(queue_, inputs[1].data, work_.lengths.data, work_.lengths.bytes());
    copy(queue_, inputs[2].data, work_.starts.data, work_.starts.bytes());
    Queue own = queue_;
    own.scratch = reader_.scratch();
    blocking&& own.is_cuda() ? reader_.replay(own) : reader_.launch(own, nullptr);
    const View logits = reader_.outputs()[0];
    ctc_beam_search(
        queue_, kCtc, kBeamWidth,
        {{logits.data, logits.dtype, {columns, logits.shape.back()}}, work_.lengths, work_.starts, kMaxWordColumns},
        {work_.labels, work_.label_counts, work_.log_probabilities});
  }

  Strip fetch_strip(int64_t first) const {
    const int64_t slots = queue_.is_cuda() ? kStripWords : work_.taken.as<int64_t>()[0];
    Strip strip{fetch<int64_t>(queue_, work_.counts.data, 2),
                fetch<int64_t>(queue_, work_.taken.data, 2),
                fetch<int64_t>(queue_, work_.labels.data, slots * kMaxWordColumns),
                fetch<int64_t>(queue_, work_.label_counts.data, slots),
                fetch<float>(queue_, work_.log_probabilities.data, slots),
                fetch<WordBox>(queue_, work_.boxes.as<WordBox>() + first, slots)};
    wait(queue_);
    return strip;
  }

  Word word_of(const Strip& strip, int64_t slot) const {
    Word word{.box = strip.boxes[slot], .characters = static_cast<int>(strip.label_counts[slot])};
    for (const int64_t label : std::span(strip.labels).subspan(slot * kMaxWordColumns, word.characters)) {
      word.text += owner_.model().file().labels.at(label - 1);
    }
    word.score = score_of(strip.log_probabilities[slot], word.characters);
    return word;
  }

  void look_up(const Lexicon& lexicon, const Strip& strip, std::span<Word> words) const {
    const View logits = reader_.outputs()[0];
    const int64_t classes = logits.shape.back(), count = strip.taken[1] * classes;
    const auto stored = fetch<std::byte>(queue_, logits.data, count * static_cast<int64_t>(size_of(logits.dtype)));
    const auto starts = fetch<int64_t>(queue_, work_.starts.data, std::ssize(words));
    const auto lengths = fetch<int64_t>(queue_, work_.lengths.data, std::ssize(words));
    wait(queue_);
    const Device host = queue_.is_cuda() ? cpu_device() : queue_.device;
    std::vector<float> values(count);
    convert_type({host}, {stored.data(), logits.dtype, {count}}, {values.data(), DType::f32, {count}});
    std::vector<std::exception_ptr> failures(host.workers);
    cpu::parallel_for(host.workers, std::ssize(words), [&](int64_t slot, int worker) {
      try {
        consult(lexicon, std::span(values).subspan(starts[slot] * classes, lengths[slot] * classes),
                strip.log_probabilities[slot], words[slot]);
      } catch (...) {
        failures[worker] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  WindowReader& owner_;
  Executor& reader_;
  Queue queue_;
  View features_, geometry_;
  int64_t cells_, columns_, capacity_ = 0;
  Workspace work_;
};

WindowReader::WindowReader(Context& detector)
    : detector_(detector),
      upload_stream_(create_stream(model().device())),
      reader_(model(), reader_graph(model().file()), model().dtype()),
      channels_(detector.executor().output_types({{{1, kFotsSideMultiple, kFotsSideMultiple, 3}}})[0].shape.back()),
      most_columns_(model().device().is_cuda() ? kGpuColumns : kCpuColumns),
      arena_bytes_(reader_.arena_bytes(strip_size(most_columns_))),
      expected_cells_(kUsualCells) {
  const Shape logits = reader_.output_types(strip_size(most_columns_))[0].shape;
  const Shape expected{1, most_columns_, 1, std::ssize(model().file().labels) + 1};
  require(logits == expected, "the model's logits are {}, expected {}", logits, expected);
}

RunSize WindowReader::strip_size(int64_t columns) const {
  return {{{1, columns, kWordRows, channels_}, {kStripWords}, {kStripWords}}};
}

// The detector's scratch holds the reader's arena, then the workspace, then the scratch of the kernels between them.
RunSize WindowReader::run_size(int image_width, int height, int width) const {
  const Device& device = model().device();
  const Shape input{1, round_up(height, kFotsSideMultiple), round_up(width, kFotsSideMultiple), 3};
  const Shape map{1, input[1] / kCellPixels, input[2] / kCellPixels, channels_};
  const int64_t cells = map[1] * map[2], classes = std::ssize(model().file().labels) + 1;
  const size_t for_kernels =
      std::max({word_boxes_scratch_bytes(device, map, cells),
                crop_word_strip_scratch_bytes(device, DType::f32, map, most_columns_),
                ctc_beam_scratch_bytes(device, kCtc, {kStripWords, kMaxWordColumns, classes}, kBeamWidth),
                preprocess_scratch_bytes(device, image_width, static_cast<int>(input[2]))});
  return {{input},
          arena_bytes_ + carved_bytes([&](Carver& carver) { lay_out(carver, cells, most_columns_); }) + for_kernels};
}

RunSize WindowReader::largest_size(int64_t height, int64_t width) const {
  require_image_size(height, width);
  return run_size(static_cast<int>(width), static_cast<int>(height), static_cast<int>(width));
}

Executor& WindowReader::reader_for(DType dtype, std::span<std::byte> arena) {
  if (dtype != model().dtype()) {  // The rerun after an overflow, which may allocate.
    return f32_reader_ ? *f32_reader_ : f32_reader_.emplace(model(), reader_graph(model().file()), dtype);
  }
  if (arena_ != arena.data()) reader_.fix_arena(strip_size(most_columns_), arena, 0);
  arena_ = arena.data();
  return reader_;
}

Job WindowReader::job(const ImageView& image, const ImageWindow& window) const {
  const Preprocessing& photos = model().file().preprocessing.value();
  const auto& [mean, deviation] = std::tie(photos.mean, photos.deviation);
  const Normalization normalization{{mean[0], mean[1], mean[2]}, {deviation[0], deviation[1], deviation[2]}};
  return {run_size(image.width, window.height, window.width), [=](const Queue& queue, std::span<const View> inputs) {
            preprocess(queue, normalization, image, window.part, inputs[0]);
          }};
}

ImageView WindowReader::on_device(const ImageView& image) {
  if (!model().device().is_cuda()) return image;
  const DeviceScope scope(model().device());
  const int64_t row_bytes = int64_t{image.width} * image.pixel_bytes();
  std::byte* pixels = detector_.staging(row_bytes * image.height);
  cuda::copy_rows(upload_stream_.get(), pixels, image.pixels, row_bytes, image.height, image.row_bytes);
  cuda::wait(upload_stream_.get());
  return {reinterpret_cast<const uint8_t*>(pixels), image.height, image.width, row_bytes, image.format};
}

std::vector<Word> WindowReader::read(const ImageView& image, const ImageWindow& window, const ReadOptions& options) {
  require(!options.lexicon || options.lexicon->alphabet() == model().file().labels,
          "the lexicon was made for a model with another alphabet");
  std::vector<Word> words;
  Job work = job(image, window);
  work.read_outputs = [&](const Queue& queue, std::span<const View> maps) {
    words = Pass(*this, queue, maps).read_all(options);
  };
  detector_.run(work);
  return words;
}

void WindowReader::enqueue(const ImageView& image, const WordBoxParams& params, const StripResults& results,
                           void* stream, int32_t* overflow) {
  require(results.boxes && results.labels && results.lengths && results.log_probabilities && results.counts,
          "one of the results is null");
  require_valid(image);
  Job work = job(image, {{image.height, image.width}, image.height, image.width});
  work.read_outputs = [&](const Queue& queue, std::span<const View> maps) {
    Pass(*this, queue, maps).enqueue_first(params, results);
  };
  detector_.enqueue(work, stream, overflow);
}

}  // namespace ws

// FOTS from pixels to strings. The weights are seeded, so the detector's threshold is set to find a street's worth of
// word-sized boxes.
#include "bench/harness.h"
#include "kernels/word_strip/word_strip.h"
#include "layers/passes.h"
#include "layers/table.h"
#include "nets/fots/network.h"
#include "nets/fots/spot.h"
#include "tests/support/seeded_weights.h"

namespace ws::bench {
namespace {

constexpr int kHeight = 720, kWidth = 1280, kMostWords = 40;

struct Form {
  std::string name;
  FotsShape shape;
};

std::vector<float> weights_for(const std::string& name, const Shape& shape) {
  if (name == "detect.bias") return {0, -4, -4, -2.6f, -2.6f, 0};  // 90 by 23 pixels.
  std::vector<float> values = testing::seeded_weights(name, shape);
  for (float& value : values) value *= name == "detect.weight" ? 0.02f : 1;
  return values;
}

// Striped patches on grey.
Tensor street() {
  return reference::tabulate({1, kHeight, kWidth, 3}, [](int64_t, int64_t y, int64_t x, int64_t c) {
    const bool is_patch = y % 140 >= 60 && y % 140 < 80 && x % 250 >= 80 && x % 250 < 170;
    return is_patch ? static_cast<double>((x / 3 * (c + 2) + y / 5) % 4 * 85) : 120;
  });
}

ImageView image_of(const ConstView& pixels) {
  return {pixels.as<uint8_t>(), kHeight, kWidth, 3 * kWidth, PixelFormat::rgb};
}

struct Pipeline {
  Pipeline(const ModelFile& file, const Device& device, DType dtype)
      : context(std::make_shared<Model>(file, layer_table(), device, dtype), detector_graph(file), {}),
        reader(context) {}

  std::vector<Word> read(const ImageView& image, float threshold) {
    return reader.read(reader.on_device(image), {{kHeight, kWidth}, kHeight, kWidth}, {{threshold}});
  }

  // The detector's text logits for the image that was read last.
  Tensor text_logits(Rig& rig) const {
    const Tensor geometry = rig.read(context.executor().outputs()[1]);
    Tensor logits({geometry.shape[1], geometry.shape[2]});
    for (int64_t cell = 0; cell < logits.shape.count(); ++cell) logits[cell] = geometry[cell * kCellChannels];
    return logits;
  }

  Context context;
  WindowReader reader;
};

void measure_spot(Harness& harness, const Form& form, int number) {
  const std::string name =
      fmt::format("spot, {} form, {}x{}, {}", form.name, kWidth, kHeight, name_of(harness.dtype()));
  if (!harness.wants("spot", name)) return;
  Rig rig(harness.device()), host(cpu_device());
  Case entry{name, "spot"};
  std::string alphabet;
  for (char letter = '!'; letter <= '~'; ++letter) alphabet += letter;
  ModelFile file = build_fots(form.shape, alphabet, [&](const std::string& key, const Shape& shape) {
    std::vector<float> values = weights_for(key, shape);
    entry.tensors["weights." + key] = rig.input({shape, {values.begin(), values.end()}});
    return values;
  });
  const ImageView image = image_of(host.input(street(), DType::u8));
  Pipeline plain(file, cpu_device(), DType::f32);
  plain.read(image, 0.999f);
  const Tensor expected = plain.text_logits(host);

  optimize(file);
  Pipeline ours(file, harness.device(), harness.dtype());
  std::vector<double> ranked = expected.values;
  std::sort(ranked.rbegin(), ranked.rend());
  SpotOptions options;
  float& threshold = options.reading.boxes.score_threshold;
  size_t words = SIZE_MAX;
  for (size_t cells = 2048; words > kMostWords && cells > 0; cells /= 2) {
    threshold = static_cast<float>(1 / (1 + std::exp(-ranked[cells])));
    words = ours.read(image, threshold).size();
  }
  const Tensor logits = ours.text_logits(rig);
  const View pixels = rig.input(street(), DType::u8);
  entry.params = {{"form", number}, {"threshold", threshold}};
  entry.tensors.insert({{"pixels", pixels}, {"text_logits", rig.input(logits)}});

  // A GPU is timed from a CUDA graph, on the one pass that can be enqueued. The CPU does all that the command does.
  const auto room = [&](DType dtype, int64_t each) { return rig.output(dtype, {kStripWords, each}); };
  const StripResults results{room(DType::f32, kWordBoxFloats).as<float>(),
                             room(DType::i64, kMaxWordColumns).as<int64_t>(), room(DType::i64, 1).as<int64_t>(),
                             room(DType::f32, 1).as<float>(), room(DType::i64, 1).as<int64_t>()};
  ours.context.prepare(ours.reader.largest_size(kHeight, kWidth), {});
  const auto launch = [&] {
    if (!harness.device().is_cuda()) return void(spot(ours.reader, image, options));
    ours.reader.enqueue(image_of(pixels), options.reading.boxes, results, rig.queue().stream, rig.queue().overflow);
  };
  const auto error = [&] {
    return words == 0 || rig.overflowed() ? INFINITY : testing::relative_error(logits, expected);
  };
  harness.measure(entry, rig, launch, error, harness.device().is_cuda() ? 0.05 : 1e-3);
  harness.note("words in " + name, static_cast<double>(words), "words");
}

}  // namespace

void run_suite(Harness& harness) {
  measure_spot(harness, {"real-time", {{{3, 4, 6, 3}, false}, {128, 64, 32}, 32, {64, 64, 128, 128, 256, 256}, 256}},
               0);
  measure_spot(harness, {"small", {{{2, 2, 2}, false}, {128, 64}, 64, {64, 64, 128, 128, 192, 192}, 128}}, 1);
}

}  // namespace ws::bench

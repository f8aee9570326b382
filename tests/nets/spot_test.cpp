#include "nets/fots/spot.h"

#include <fmt/ranges.h>

#include <numeric>

#include "api/warpsight.h"
#include "kernels/word_strip/word_strip.h"
#include "layers/table.h"
#include "nets/fots/network.h"
#include "nets/fots/windows.h"
#include "tests/support/models.h"
#include "tests/support/seeded_weights.h"

namespace ws::testing {
namespace {

using Integers = std::vector<int64_t>;
using Texts = std::vector<std::string>;

// A FOTS that needs no training, for pictures that spell out the answer: a cell's red and green are its distances to
// the word's ends, blue marks text, and the brightest blue is the one letter. `gain` sharpens the reader.
ModelFile toy_model(int tile_side = 2048, float gain = 1) {
  constexpr float kByte = 1.0f / 255;
  constexpr int64_t kAny = GraphInput::kAnySize;
  ModelFile model{.net = "fots", .preprocessing = Preprocessing{{}, {kByte, kByte, kByte}, 32, tile_side}};
  model.labels = {"é"};
  NetBuilder net(model, {});
  const auto add = [&](const char* pooled, const char* name, const char* input, const char* mode,
                       const Integers& kernel, std::vector<float> weight, std::vector<float> bias) {
    net.append(pooled, "pool", {input}).attributes = {{"mode", mode}, {"kernel", kernel}, {"strides", kernel}};
    Node& conv = net.append(name, "conv", {pooled});
    const int64_t outputs = std::ssize(bias);
    net.give(conv, "weight", {outputs, 3, 1, 1}, std::move(weight));
    net.give(conv, "bias", {outputs}, std::move(bias));
  };
  add("features", "geometry", "image", "average", {4, 4},
      {0, 0, 0.5f, 0, 0, 0, 0, 0, 0, 0x1p-5f, 0, 0, 0, 0x1p-5f, 0, 0, 0, 0},
      {-60, -std::log(159.0f), -std::log(79.0f), -6.25f, -6.25f, 0});
  add("columns", "logits", "strip", "max", {1, 8}, {0, 0, 0, 0, 0, gain}, {0, -200 * gain});
  model.graph.inputs = {{"image", {1, 3, kAny, kAny}},
                        {"strip", {1, 3, kAny, 8}},
                        {"lengths", {kAny}, DType::i64},
                        {"starts", {kAny}, DType::i64}};
  model.graph.outputs = {"features", "geometry", "logits"};
  return model;
}

struct Picture {
  Picture(int height, int width) : height(height), width(width), pixels(size_t{3} * height * width) {}

  // A word 8 pixels high, with 16 for each letter. Its place is in multiples of 4.
  void write(int left, int top, int letters) {
    const auto encoded = [](int distance) { return std::lround(200 + 32 * std::log(distance / (640.0 - distance))); };
    for (int i = 0; i < 8 * 16 * letters; ++i) {
      const int x = i / 8, cell = x / 4 * 4;
      uint8_t* pixel = &pixels[3 * (size_t{1} * (top + i % 8) * width + left + x)];
      pixel[0] = static_cast<uint8_t>(encoded(cell + 2));
      pixel[1] = static_cast<uint8_t>(encoded(16 * letters - cell + 2));
      pixel[2] = x % 16 >= 4 && x % 16 < 12 ? 255 : 140;
    }
    texts.emplace_back();
    for (int i = 0; i < letters; ++i) texts.back() += "é";
  }

  ImageView view() const { return {pixels.data(), height, width, int64_t{3} * width, PixelFormat::rgb}; }

  int height, width;
  std::vector<uint8_t> pixels;
  Texts texts;
};

struct Reader {
  explicit Reader(const ModelFile& file, DType dtype = DType::f32, const Device& device = test_device(),
                  ContextOptions options = {})
      : context(std::make_shared<Model>(file, layer_table(), device, dtype), detector_graph(file), std::move(options)),
        windows(context) {}

  Texts texts(const Picture& picture, SpotOptions options = {}) {
    if (options.scales.empty()) options.scales = {1};  // The toy's distances do not grow with the picture.
    found = spot(windows, picture.view(), options);
    Texts result;
    for (const Word& word : found.words) result.push_back(word.text);
    return result;
  }

  Context context;
  WindowReader windows;
  Spotted found;
};

Picture three_words() {
  Picture picture(60, 150);
  picture.write(8, 8, 2);
  picture.write(64, 8, 5);
  picture.write(20, 40, 1);
  return picture;
}

TEST_CASE("spot gives words, boxes and lines") {
  for (const DType dtype : kFloatTypes) {
    Reader reader(toy_model(), dtype);
    for (int repeat = 0; repeat < 3; ++repeat) CHECK(reader.texts(three_words()) == three_words().texts);
    const Word& word = reader.found.words.at(1);
    const Tensor box({4}, {word.box.x, word.box.y, word.box.width, word.box.height});
    CHECK(relative_error(box, Tensor({4}, {104, 12, 84, 12})) <= 0.01);
    CHECK(word.score > 0.99f);
    CHECK(reader.found.words.at(2).line == 1);
  }
}

TEST_CASE("spot finds nothing in empty and tiny images") {
  Reader reader(toy_model());
  for (const Picture& picture : {Picture(1, 1), Picture(1, 300), Picture(70, 70)}) CHECK(reader.texts(picture).empty());
  CHECK_FAILS(reader.texts(Picture(1, 1), {.scales = {9}}), "a scale is 9");
  CHECK_FAILS(Reader(small_resnet()), "does not read text");
}

TEST_CASE("a page with more words and cells than one pass holds loses none") {
  Picture page(28 * 24, 672);
  for (int line = 0; line < 28; ++line) {
    for (int left = 0, letters = 1 + line % 5; left + 16 * letters <= page.width; letters = letters % 5 + 1) {
      page.write(left, 24 * line + 4, letters);
      left += 16 * letters + 8;
    }
  }
  REQUIRE(page.texts.size() > kStripWords);
  CHECK(Reader(toy_model(), DType::f16).texts(page) == page.texts);
}

TEST_CASE("a word on the seam between tiles is read once, and whole") {
  Picture page(100, 448);  // Two tiles, which share columns 192 to 256.
  page.write(160, 4, 2);
  page.write(208, 4, 2);
  page.write(224, 36, 4);
  page.write(144, 68, 10);  // Both cut it.
  CHECK(Reader(toy_model(256)).texts(page) == page.texts);
}

TEST_CASE("tiles cover a region, with an overlap and within their limit") {
  for (const int length : {1, 2048, 2049, 3840, 3841, 8660, 65535}) {
    int reached = 0;
    for (const Region& tile : tiles_of({0, 64, length, 70}, 2048)) {
      CHECK((tile.left == 0 || tile.left == reached - kTileOverlap));
      CHECK((tile.width() <= 2048 && tile.left % 32 == 0 && tile.top == 64 && tile.right > reached));
      reached = tile.right;
    }
    CHECK(reached == length);
  }
  const std::vector<Region> regions =
      joined(std::vector<Region>{{0, 0, 300, 96}, {900, 900, 999, 999}, {256, 0, 600, 96}});
  REQUIRE(regions.size() == 2);
  CHECK(regions[1].width() == 600);
}

TEST_CASE("spot counts unsure readings, and spells as the lexicon does") {
  Picture picture = three_words();
  for (int x = 20; x < 36; ++x) {
    for (int y = 40; y < 48; ++y) picture.pixels[3 * (y * picture.width + x) + 2] = 140;  // Text, but no letter.
  }
  Reader reader(toy_model());
  CHECK(reader.texts(picture).size() == 2);
  CHECK(reader.found.unsure == 1);
  CHECK(reader.texts(picture, {.min_score = 0}).back().empty());
  const std::string_view word = "ÉÉ";
  const Lexicon lexicon({"é"}, {&word, 1}), other({"É"}, {&word, 1});
  CHECK(reader.texts(picture, {{.lexicon = &lexicon}}) == Texts{"ÉÉ", "ééééé"});
  CHECK((reader.found.words[0].in_lexicon && !reader.found.words[1].in_lexicon));
  CHECK_FAILS(reader.texts(picture, {{.lexicon = &other}}), "another alphabet");
}

TEST_CASE("spot runs again in f32 if the reader overflows f16") {
  int notices = 0;
  Reader reader(toy_model(2048, 2000), DType::f16, test_device(), {.log = [&](const std::string&) { ++notices; }});
  CHECK(reader.texts(three_words()) == three_words().texts);
  CHECK(notices > 0);
}

TEST_CASE("a whole FOTS gives the CPU's strings on this device") {
  const auto weights = [](const std::string& name, const Shape& shape) {
    if (name == "detect.bias") return std::vector<float>{1, -4.5f, -4.5f, -3.5f, -3.5f, 0};
    std::vector<float> values = seeded_weights(name, shape);
    // Reader filters that sum to zero answer to the word, and not to the mean of its features.
    for (size_t i = 0; name.starts_with("reader.convs") && shape.rank() == 4 && i < values.size(); i += 9) {
      values[i] = -std::accumulate(&values[i + 1], &values[i + 8] + 1, 0.0f);
    }
    for (float& value : values) value += name.ends_with("bn.weight") ? 0.6f : 0;
    for (float& value : values) value *= name.ends_with("classify.weight") || name.ends_with("weight_ih_l0") ? 10 : 1;
    return values;
  };
  const ModelFile file =
      optimized(build_fots({{{1, 1, 1}, false, 8}, {16, 8}, 8, {8, 8, 8, 8, 16, 16}, 8}, "abcdef", weights));
  Picture picture(48, 90);
  const Tensor noise = random_tensor({std::ssize(picture.pixels)}, 1, DType::f32, 1000);
  std::transform(noise.values.begin(), noise.values.end(), picture.pixels.begin(),
                 [](double value) { return static_cast<int>(value) & 255; });
  const SpotOptions options{{.boxes = {0.5f}}, {1, 0.7f}, 0};
  Reader on_cpu(file, DType::f32, cpu_device(1)), here(file);
  const Texts expected = on_cpu.texts(picture, options);
  INFO(fmt::format("{}", fmt::join(expected, ",")));
  REQUIRE(std::set(expected.begin(), expected.end()).size() >= 4);
  REQUIRE(here.texts(picture, options) == expected);
  for (size_t i = 0; i < expected.size(); ++i) {
    CHECK(here.found.words[i].box.x == doctest::Approx(on_cpu.found.words[i].box.x).epsilon(1e-4));
    CHECK(here.found.words[i].score == doctest::Approx(on_cpu.found.words[i].score).epsilon(1e-3));
  }
}

TEST_CASE("the C calls read text, blocking and enqueued") {
  const TemporaryFolder folder;
  write_model(folder / "toy.wsm", toy_model());
  const std::string device = test_device().name();
  const ws_model_options on_device{sizeof(on_device), device.c_str()};
  const ws_context_options spotting{sizeof(spotting), WS_TASK_SPOT};
  const ws_shape largest{2, {100, 200}};
  ws_model* model = nullptr;
  ws_context* context = nullptr;
  REQUIRE(ws_model_load((folder / "toy.wsm").c_str(), &on_device, &model) == WS_OK);
  REQUIRE(ws_context_create(model, &spotting, &context) == WS_OK);
  ws_model_free(model);
  REQUIRE(ws_context_prepare(context, &largest, 1, nullptr, 0) == WS_OK);

  const Picture picture = three_words();
  ws_image image{picture.pixels.data(), picture.width, picture.height};
  ws_words* found = nullptr;
  const float scale = 1;
  const ws_spot_options as_it_is{sizeof(as_it_is), nullptr, &scale, 1};
  REQUIRE(ws_spot(context, &image, &as_it_is, &found) == WS_OK);
  REQUIRE(found->count == 3);
  CHECK(std::string(found->words[0].text) == "éé");
  CHECK(relative_error({{8}, {found->words[0].quad, found->words[0].quad + 8}},
                       Tensor({8}, {6, 6, 42, 6, 42, 18, 6, 18})) <= 0.01);
  ws_words_free(found);

  Rig rig(test_device());
  image.pixels = rig.input({{std::ssize(picture.pixels)}, {picture.pixels.begin(), picture.pixels.end()}}, DType::u8)
                     .as<uint8_t>();
  const View boxes = rig.output(DType::f32, {WS_SPOT_WORDS, 6}),
             labels = rig.output(DType::i64, {WS_SPOT_WORDS, WS_SPOT_LABELS});
  const View lengths = rig.output(DType::i64, {WS_SPOT_WORDS}), counts = rig.output(DType::i64, {3});
  const ws_spot_results results{boxes.as<float>(), labels.as<int64_t>(), lengths.as<int64_t>(),
                                rig.output(DType::f32, {WS_SPOT_WORDS}).as<float>(), counts.as<int64_t>()};
  REQUIRE(ws_spot_enqueue(context, &image, 0, &results, rig.queue().stream, rig.queue().overflow) == WS_OK);
  CHECK(rig.read(counts).values == std::vector<double>{3, 3, 0});
  CHECK(rig.read({lengths.data, DType::i64, {4}}).values == std::vector<double>{5, 2, 1, 0});
  CHECK(rig.read(labels)[4] == 1);
  CHECK(rig.read(boxes)[0] == doctest::Approx(104).epsilon(0.01));
  ws_context_free(context);
}

}  // namespace
}  // namespace ws::testing

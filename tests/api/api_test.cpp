// What a host application is promised, through the C API alone.
#include <cstring>
#include <thread>

#include "api/warpsight.h"
#include "tests/reference/elementwise.h"
#include "tests/reference/resize.h"
#include "tests/reference/retrieval.h"
#include "tests/support/models.h"

namespace ws::testing {
namespace {

#define CHECK_OK(call) REQUIRE_MESSAGE((call) == WS_OK, std::string(ws_last_error()))
#define CHECK_REFUSED(call, status, text) \
  CHECK((call) == (status));              \
  CHECK_MESSAGE(std::strstr(ws_last_error(), text), std::string(ws_last_error()))

constexpr int64_t kSize = 256;

using OwnedContext = std::unique_ptr<ws_context, void (*)(ws_context*)>;

struct Host {
  explicit Host(const ModelFile& file = small_resnet(), ws_precision precision = WS_PRECISION_F32) {
    write_model(folder / "model.wsm", optimized(file));
    const std::string bytes = read_bytes(folder / "model.wsm");
    const ws_model_options options{sizeof(options), device.c_str(), precision, 2};
    CHECK_OK(ws_model_load_memory(bytes.data(), bytes.size(), &options, &model));
  }
  ~Host() { ws_model_free(model); }

  OwnedContext context(ws_task task = WS_TASK_DESCRIBE) const {
    const ws_context_options options{sizeof(options), task};
    ws_context* result = nullptr;
    CHECK_OK(ws_context_create(model, &options, &result));
    return {result, ws_context_free};
  }

  TemporaryFolder folder;
  std::string device = test_device().name();
  ws_model* model = nullptr;
};

struct Photo {
  Photo(int height, int width, uint32_t seed) : rgb(random_tensor({1, height, width, 3}, seed, DType::f32, 200)) {
    for (double& value : rgb.values) value = bytes.emplace_back(static_cast<int>(std::abs(value)) % 256);
    image = {bytes.data(), width, height};
  }

  Tensor rgb;
  std::vector<uint8_t> bytes;
  ws_image image;
};

Tensor described(ws_context* context, const ws_image& image) {
  std::vector<float> values(kSize, NAN);
  ws_describe(context, &image, values.data(), kSize);
  return {{1, kSize}, {values.begin(), values.end()}};
}

TEST_CASE("a descriptor agrees with the references, at the photo's own size, shrunk and stretched") {
  const Host host;
  for (const Shape& sizes : {Shape{50, 60, 50, 60}, Shape{100, 150, 43, 64}, Shape{3, 40, 8, 40}}) {
    const Photo photo(static_cast<int>(sizes[0]), static_cast<int>(sizes[1]), 1);
    const Tensor input =
        reference::preprocess(photo.rgb, {0.485f, 0.456f, 0.406f}, {0.229f, 0.224f, 0.225f}, sizes[2], sizes[3]);
    const Tensor features = reference::channels_last(run_reference(small_resnet(), reference::channels_first(input)));
    CHECK(relative_error(described(host.context().get(), photo.image),
                         reference::l2_normalize(reference::crow(features, true, true))) <= tolerance(DType::f32));
  }
}

TEST_CASE("the first enqueue runs in the host's memory, and on a GPU is captured in the host's graph") {
  const Host host;
  const OwnedContext context = host.context();
  const ws_shape largest{2, {90, 70}};
  size_t bytes = 0;
  CHECK_OK(ws_context_memory_bytes(context.get(), &largest, 1, &bytes));
  const Buffer memory(test_device(), bytes);
  Rig rig(test_device());
  const View output = rig.output(DType::f32, {1, kSize}), pixels = rig.output(DType::u8, {90, 70, 3});
  const auto enqueue = [&](int height, int width) {
    const ws_image image{pixels.as<uint8_t>(), width, height};
    return ws_describe_enqueue(context.get(), &image, output.as<float>(), kSize, rig.queue().stream, nullptr);
  };
  CHECK_REFUSED(enqueue(8, 8), WS_ERROR_INVALID_ARGUMENT, "must be prepared");
  CHECK_REFUSED(ws_context_prepare(context.get(), &largest, 1, memory.data(), bytes - 1), WS_ERROR_INVALID_ARGUMENT,
                "expected at least");
  CHECK_OK(ws_context_prepare(context.get(), &largest, 1, memory.data(), bytes));
  for (const Shape& size : {Shape{90, 70}, Shape{64, 64}, Shape{1, 70}}) {
    const int height = static_cast<int>(size[0]), width = static_cast<int>(size[1]);
    const auto work = [&] { CHECK_OK(enqueue(height, width)); };
    const cuda::Handle graph =
        rig.queue().is_cuda() ? cuda::capture(rig.queue().stream, work) : cuda::Handle(nullptr, nullptr);
    const Photo photo(height, width, width);  // Copied only after the capture.
    copy(rig.queue(), pixels.data, photo.bytes.data(), photo.bytes.size());
    graph ? cuda::replay(rig.queue().stream, graph.get()) : work();
    CHECK(relative_error(rig.read(output), described(host.context().get(), photo.image)) == 0);
  }
}

TEST_CASE("an enqueue caller is told of an f16 overflow, and gets no Inf") {
  const Host host(overflowing_resnet(0x1p16f), WS_PRECISION_F16);
  const OwnedContext context = host.context(WS_TASK_RUN);
  Rig rig(test_device());
  const View features = rig.output(DType::f32, {1, kSize, 1, 1});
  ws_tensor input{rig.input(random_tensor({1, 3, 16, 16}, 1)).data, WS_F32, {4, {1, 3, 16, 16}}}, output{features.data};
  CHECK_OK(ws_measure_outputs(context.get(), &input, 1, &output, 1));
  CHECK_OK(ws_context_prepare(context.get(), &input.shape, 1, nullptr, 0));
  CHECK_REFUSED(ws_run_enqueue(context.get(), &input, 1, &output, 1, rig.queue().stream, nullptr),
                WS_ERROR_INVALID_ARGUMENT, "overflow is null");
  CHECK_OK(ws_run_enqueue(context.get(), &input, 1, &output, 1, rig.queue().stream, rig.queue().overflow));
  CHECK(rig.overflowed());
  for (const double value : rig.read(features).values) CHECK(std::isfinite(value));
  input.shape.sizes[2] = 32;
  CHECK_REFUSED(ws_run_enqueue(context.get(), &input, 1, &output, 1, rig.queue().stream, rig.queue().overflow),
                WS_ERROR_INVALID_ARGUMENT, "larger than");
}

TEST_CASE("eight threads that share a model and an index get the serial results") {
  constexpr int kThreads = 8;
  const Host host;
  const OwnedContext context = host.context();
  const std::string folder = host.folder / "index";
  std::vector<Photo> photos;
  photos.reserve(kThreads);
  ws_index_builder* builder = nullptr;
  CHECK_OK(ws_index_builder_create(folder.c_str(), context.get(), &builder));
  for (int i = 0; i < kThreads; ++i) {
    CHECK_OK(ws_index_builder_add(builder, 100 + i, nullptr,
                                  described(context.get(), photos.emplace_back(33 + i, 9, i).image).floats().data(),
                                  kSize));
  }
  CHECK_OK(ws_index_builder_commit(builder));
  ws_index_builder_free(builder);

  ws_index* index = nullptr;
  const ws_index_options options{sizeof(options), host.device.c_str()};
  CHECK_OK(ws_index_open(folder.c_str(), &options, &index));
  const auto scores = [&](int photo) {
    ws_hit hits[20];
    size_t count = 0;
    ws_index_search(index, host.context().get(), &photos[photo].image, nullptr, hits, 20, &count);
    std::vector<std::pair<uint64_t, float>> result;
    for (const ws_hit& hit : std::span(hits, count)) result.emplace_back(hit.id, hit.score);
    return result;
  };
  decltype(scores(0)) results[kThreads];
  {
    std::jthread threads[kThreads];
    for (int i = 0; i < kThreads; ++i) threads[i] = std::jthread([&, i] { results[i] = scores(i); });
  }
  for (int i = 0; i < kThreads; ++i) {
    CHECK(results[i] == scores(i));
    CHECK(results[i].at(0).first == 100 + i);
  }
  size_t count = 0;
  CHECK_REFUSED(
      ws_index_search(index, Host(small_resnet(false)).context().get(), &photos[0].image, nullptr, nullptr, 0, &count),
      WS_ERROR_INVALID_ARGUMENT, "another model");
  ws_index_free(index);
}

TEST_CASE("a filter convolves the host's tensors") {
  Rig rig(test_device());
  ws_device* device = nullptr;
  CHECK_OK(ws_device_open(test_device().name().c_str(), 0, &device));
  std::vector<float> ones(9, 1);
  const ws_tensor weight{ones.data(), WS_F32, {4, {1, 1, 3, 3}}};
  const ws_tensor input{rig.input(Tensor({9}, 1)).data, WS_F32, {4, {1, 3, 3, 1}}};
  const ws_tensor offsets{rig.input(Tensor({54}, 1)).data, WS_F32, {4, {1, 1, 3, 18}}};
  for (const bool deformable : {false, true}) {
    const ws_filter_options options{.struct_size = sizeof(options), .pads = {0, 1, 0, 1}, .deformable = deformable};
    ws_filter* filter = nullptr;
    CHECK_OK(ws_filter_create(device, &weight, nullptr, &options, &filter));
    const View result = rig.output(DType::f32, {3});
    ws_tensor output{result.data};
    size_t bytes = 0;
    CHECK_OK(ws_filter_measure(device, filter, &input.shape, &output.shape, &bytes));
    rig.reserve_scratch(bytes);
    const ws_queue queue{device, rig.queue().stream, rig.queue().scratch.data(), bytes};
    CHECK_OK(deformable ? ws_deform_conv_enqueue(filter, &input, &offsets, nullptr, nullptr, &output, &queue)
                        : ws_conv_enqueue(filter, &input, nullptr, &output, &queue));
    CHECK(rig.read(result).values == (deformable ? std::vector<double>{6, 4, 2} : std::vector<double>{6, 9, 6}));
    ws_filter_free(filter);
  }
  ws_device_free(device);
}

TEST_CASE("wrong calls get a status and a message") {
  const Host host;
  ws_model* model = host.model;
  ws_context* context = nullptr;
  float descriptor[kSize];
  const Photo photo(9, 9, 1);
  CHECK_REFUSED(ws_model_load(nullptr, nullptr, &model), WS_ERROR_INVALID_ARGUMENT, "path is null");
  CHECK(model == nullptr);
  CHECK_REFUSED(ws_model_load("no\nsuch.wsm", nullptr, &model), WS_ERROR_IO, "cannot open no?such.wsm: No such file");
  CHECK_REFUSED(ws_model_load_memory("hello, world", 12, nullptr, &model), WS_ERROR_BAD_FILE,
                "not in the safetensors format");
  CHECK_REFUSED(ws_context_create(nullptr, nullptr, &context), WS_ERROR_INVALID_ARGUMENT, "model is null");
  CHECK_REFUSED(ws_describe(nullptr, &photo.image, descriptor, kSize), WS_ERROR_INVALID_ARGUMENT, "context is null");
  CHECK_REFUSED(ws_describe(host.context().get(), &photo.image, descriptor, 5), WS_ERROR_INVALID_ARGUMENT,
                "size is 5, expected 256");
  CHECK_REFUSED(ws_describe(host.context(WS_TASK_RUN).get(), &photo.image, descriptor, kSize),
                WS_ERROR_INVALID_ARGUMENT, "WS_TASK_DESCRIBE");
  const ws_model_options gpu{sizeof(gpu), "gpu"};
  CHECK_REFUSED(ws_model_load("x", &gpu, &model), WS_ERROR_INVALID_ARGUMENT, "expected auto, cpu, cuda or cuda:N");
}

TEST_CASE("options of an older or a newer caller are understood") {
  const Host host;
  struct {
    ws_context_options known;
    int64_t future;
  } options{{sizeof(size_t), WS_TASK_DESCRIBE}, 0};
  const auto creates_describer = [&] {
    ws_context* context = nullptr;
    size_t size = 0;
    CHECK_OK(ws_context_create(host.model, &options.known, &context));
    return ws_descriptor_size(OwnedContext(context, ws_context_free).get(), &size) == WS_OK;
  };
  CHECK_FALSE(creates_describer());
  options.known.struct_size = sizeof(options);
  CHECK(creates_describer());
  options.future = 1;
  ws_context* context = nullptr;
  CHECK_REFUSED(ws_context_create(host.model, &options.known, &context), WS_ERROR_UNSUPPORTED, "does not have");
}

}  // namespace
}  // namespace ws::testing

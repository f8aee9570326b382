#include "runtime/container.h"

#include <cstring>

#include "tests/support/models.h"

namespace ws::testing {
namespace {

SharedBytes bytes_of(std::string_view text) { return copy_bytes(text.data(), text.size()); }

SharedBytes safetensors(const std::string& header, size_t data_bytes) {
  std::string file = std::string(8, '\0') + header + std::string(data_bytes, '\0');
  const uint64_t length = header.size();
  std::memcpy(file.data(), &length, sizeof(length));
  return bytes_of(file);
}

std::string sealed_sample() {
  const TemporaryFolder folder;
  const float floats[] = {1, 2, 3};
  const Container container{{{"note", R"(says "checksum":"none")"}},
                            {{"a", {"xyz", DType::u8, {3}}}, {"b", {floats, DType::f32, {1, 3}}}}};
  write_sealed(folder / "file", seal(container, "sample"), container);
  return read_bytes(folder / "file");
}

TEST_CASE("a sealed file gives back what was written, aligned") {
  const Container container = parse_sealed(bytes_of(sealed_sample()), "sample");
  CHECK(container.text("note") == R"(says "checksum":"none")");
  CHECK(std::string(container.tensor("a").as<char>(), 3) == "xyz");
  require_tensor("b", container.tensor("b"), DType::f32, {1, 3});
  CHECK(container.tensor("b").as<float>()[2] == 3);
}

TEST_CASE("any truncation or flipped bit of a sealed file is refused") {
  const std::string file = sealed_sample();
  for (size_t at = 0; at < file.size(); ++at) {
    CHECK_THROWS_AS(parse_sealed(bytes_of(file.substr(0, at)), "sample"), Error);
    std::string damaged = file;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
    CHECK_THROWS_AS(parse_sealed(bytes_of(damaged), "sample"), Error);
  }
  CHECK_FAILS(parse_sealed(bytes_of(file + "x"), "sample"), "checksum does not match");
}

TEST_CASE("another kind of file, or a newer version, is refused by name") {
  std::string file = sealed_sample();
  CHECK_FAILS(parse_sealed(bytes_of(file), "model"), "not a warpsight model");
  file.replace(file.find(R"("version":"1")"), 13, R"("version":"2")");
  CHECK_FAILS(parse_sealed(bytes_of(file), "sample"), "format version 2");
  CHECK_FAILS(parse_safetensors(bytes_of("PK\3\4 and so on")), "torch.save");
}

TEST_CASE("a false safetensors header is refused") {
  const auto entry = [](const char* type, const char* shape, const char* offsets) {
    return safetensors(fmt::format(R"({{"t":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})", type, shape, offsets),
                       8);
  };
  CHECK(parse_safetensors(entry("F32", "[2]", "[0,8]")).tensor("t").shape == Shape{2});
  CHECK_FAILS(parse_safetensors(entry("F32", "[3]", "[0,12]")), "cut short");
  CHECK_FAILS(parse_safetensors(entry("F32", "[3]", "[0,8]")), "do not match");
  CHECK_FAILS(parse_safetensors(entry("F32", "[2]", "[-4,4]")), "do not match");
  CHECK_FAILS(parse_safetensors(entry("F32", "[-2]", "[0,8]")), "expected sizes from 0");
  CHECK_FAILS(parse_safetensors(entry("F32", "[1073741824,1073741824,16]", "[0,0]")), "2^40");
  CHECK_FAILS(parse_safetensors(entry("F8_E4M3", "[8]", "[0,8]")), "F8_E4M3 is not supported");
  CHECK_FAILS(parse_safetensors(safetensors(R"({"t":)" + std::string(100000, '[') + std::string(100000, ']') + "}", 0)),
              "damaged");
}

TEST_CASE("an unfinished write leaves the old file and nothing else") {
  const TemporaryFolder folder;
  write_bytes(folder / "file", "old");
  AtomicFile(folder / "file").write("new");
  CHECK(read_bytes(folder / "file") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(folder / ""), {}) == 1);
  CHECK_FAILS(AtomicFile(folder / ""), "not a regular file");
}

TEST_CASE("a model survives its file") {
  const TemporaryFolder folder;
  const ModelFile model = optimized(small_resnet());
  write_model(folder / "a.wsm", model);
  const ModelFile read = read_model(folder / "a.wsm");
  Context original = make_context(model), restored = make_context(read);
  const Tensor image = random_tensor({1, 3, 9, 9}, 1);
  CHECK(run_model(restored, {image})[0].values == run_model(original, {image})[0].values);
  CHECK(read.preprocessing.value().max_side == 64);
  CHECK(read.tensors.size() < model.tensors.size());  // Without the batch norms that were folded.
}

}  // namespace
}  // namespace ws::testing

// ONNX to .wsm (docs/onnx.md). This is all that the command sees of the converter.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ws::convert {

// The model takes (pixel / 255 - mean) / deviation, in the order of its own channels.
struct PhotoOptions {
  std::array<float, 3> mean{0, 0, 0}, deviation{1, 1, 1};
  bool bgr = false;
  int max_side = 0;  // 0: the default.
};

struct Options {
  std::vector<std::string> outputs;                    // Tensors to give in place of the model's outputs.
  std::map<std::string, std::vector<int64_t>> shapes;  // For inputs; a size of -1 stays open.
  std::optional<PhotoOptions> photos;
  std::vector<std::string> labels;
  bool store_f16 = false;
};

// Every node and attribute that we cannot run. Other failures are an Error.
struct Refusal : std::exception {
  explicit Refusal(std::vector<std::string> reasons) : reasons(std::move(reasons)) {}
  std::vector<std::string> reasons;
};

void convert_onnx(const std::string& source_path, const Options& options, const std::string& model_path);

}  // namespace ws::convert

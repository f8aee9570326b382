#include "nets/backbones/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <regex>

#include "layers/passes.h"
#include "nets/backbones/backbones.h"

namespace ws {
namespace {

using Tensors = std::map<std::string, ConstView>;

// timm already uses torchvision's names; transformers has its own.
std::string torchvision_name(const std::string& source) {
  static const std::regex kWrapper(R"(^(module\.|_orig_mod\.)*(resnet\.)?)");
  static const std::regex kStem(R"(embedder\.embedder\.(convolution|normalization)(\.\w+))");
  static const std::regex kBlock(
      R"(encoder\.stages\.(\d)\.layers\.(\d+)\.(?:layer\.(\d)|shortcut)\.(convolution|normalization)(\.\w+))");
  constexpr size_t kMaxNameLength = 200;  // std::regex recurses on each character.
  require(source.size() <= kMaxNameLength, "a tensor's name has {} characters", source.size());
  std::string name = std::regex_replace(source, kWrapper, "");
  std::smatch parts;
  if (std::regex_match(name, parts, kStem)) return (parts[1] == "convolution" ? "conv1" : "bn1") + parts.str(2);
  if (!std::regex_match(name, parts, kBlock)) return name;
  const bool is_conv = parts[4] == "convolution";
  const std::string module = parts[3].matched ? fmt::format("{}{}", is_conv ? "conv" : "bn", std::stoi(parts[3]) + 1)
                                              : fmt::format("downsample.{}", is_conv ? 0 : 1);
  return fmt::format("layer{}.{}.{}{}", std::stoi(parts[1]) + 1, parts.str(2), module, parts.str(5));
}

Tensors trunk_tensors(const Container& checkpoint) {
  static const std::regex kNotTrunk(R"((fc|classifier|head|pre_logits)\..*|.*\.num_batches_tracked)");
  Tensors tensors;
  for (const auto& [source, view] : checkpoint.tensors) {
    const std::string name = torchvision_name(source);
    if (!std::regex_match(name, kNotTrunk)) require(tensors.emplace(name, view).second, "it has {} twice", name);
  }
  return tensors;
}

// Where the tensors do not fit, says why in `mismatch` and returns nothing.
std::optional<ModelFile> try_build(const std::string& net, Tensors unused, std::string& mismatch) {
  struct Mismatch {};
  try {
    ModelFile model = build_backbone(net, [&](const std::string& name, const Shape& shape) {
      const auto entry = unused.extract(name);
      if (entry && entry.mapped().shape == shape) return finite_floats(name, entry.mapped());
      mismatch = entry ? fmt::format("{} is {}, expected {}", name, entry.mapped().shape, shape) : name + " is missing";
      throw Mismatch{};
    });
    if (unused.empty()) return model;
    mismatch = fmt::format("{} has no place for {}", net, unused.begin()->first);
  } catch (const Mismatch&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

std::vector<float> finite_floats(const std::string& name, const ConstView& view) {
  std::vector<float> values(view.shape.count());
  with_float_type(view.dtype, [&]<class T>(T stored) {
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&stored, view.as<std::byte>() + i * sizeof(T), sizeof(T));  // safetensors promises no alignment.
      values[i] = to_float(stored);
    }
  });
  if (!std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) {
    fail(ErrorCode::bad_file, "it is damaged: {} holds NaN or infinity", name);
  }
  return values;
}

ModelFile convert_backbone(const std::string& path, const std::string& net) {
  const SharedBytes file = map_file(path);
  return concerning(path, [&] {
    const Tensors tensors = trunk_tensors(parse_safetensors(file));
    std::string mismatch, ignored;
    if (std::optional<ModelFile> model = try_build(net, tensors, mismatch)) {
      optimize(*model);
      return std::move(*model);
    }
    const auto* fitting = std::find_if(
        std::begin(kBackboneNames), std::end(kBackboneNames),
        [&](std::string_view other) { return try_build(std::string(other), tensors, ignored).has_value(); });
    fail(ErrorCode::bad_file, "these are not {} weights ({}){}", net, mismatch,
         fitting == std::end(kBackboneNames) ? "" : fmt::format("; they fit {}", *fitting));
  });
}

}  // namespace ws

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <sstream>

#include "kernels/core/error.h"
#include "runtime/file.h"
#include "runtime/unicode.h"
#include "tools/cli/client.h"
#include "tools/cli/terminal.h"
#include "tools/convert/convert.h"

namespace ws::cli {
namespace {

// A line of spaces is a label, as in an alphabet. An empty one among the labels might be a class without a name.
std::vector<std::string> read_labels(const std::string& path) {
  const SharedBytes file = map_file(path);
  std::vector<std::string> labels;
  bool follows_gap = false;
  concerning(path, [&] {
    for_each_raw_line(file.text(), [&](std::string_view line) {
      require(line.empty() || !follows_gap, "it follows an empty line, which leaves its class's number in doubt");
      if (!line.empty()) labels.emplace_back(line);
      follows_gap = line.empty() && !labels.empty();
    });
  });
  require(!labels.empty(), "{} has no labels", path);
  return labels;
}

std::pair<std::string, std::vector<int64_t>> parse_shape(const std::string& pair) {
  std::vector<int64_t> sizes;
  std::istringstream list(pair.substr(pair.rfind('=') + 1));
  for (std::string size; std::getline(list, size, ',');) {
    int64_t& value = sizes.emplace_back(-1);
    if (size == "any") continue;
    const char* end = size.data() + size.size();
    require(std::from_chars(size.data(), end, value).ptr == end && value > 0,
            "--shape {} is not as in x=1,3,224,224 or x=1,3,any,any", pair);
  }
  return {pair.substr(0, pair.rfind('=')), sizes};
}

convert::Options onnx_options(const Arguments& arguments) {
  const OnnxArguments& given = arguments.onnx;
  convert::Options options{given.outputs};
  options.store_f16 = arguments.precision == WS_PRECISION_F16;
  for (const std::string& pair : given.shapes) options.shapes.insert(parse_shape(pair));
  if (!given.labels.empty()) options.labels = read_labels(given.labels);
  if (given.mean.empty() && given.deviation.empty() && given.white == 0 && !given.bgr && arguments.max_side == 0) {
    return options;
  }
  convert::PhotoOptions& photos = options.photos.emplace();
  photos.bgr = given.bgr;
  photos.max_side = arguments.max_side;
  const float white = static_cast<float>(std::max(given.white, 1));
  for (size_t c = 0; c < 3; ++c) {
    photos.mean[c] = (given.mean.empty() ? 0 : given.mean[c]) / white;
    photos.deviation[c] = (given.deviation.empty() ? 1 : given.deviation[c]) / white;
    require(std::abs(photos.mean[c]) <= 1, "--mean is beyond white, which is {}; see --white", white);
  }
  return options;
}

}  // namespace

int convert_command(const Arguments& arguments) {
  require_replaceable(arguments.output, R"("format":"warpsight model")", "a warpsight model");
  if (!arguments.net.empty()) {
    const ws_convert_options options{sizeof(options), arguments.max_side, arguments.precision == WS_PRECISION_F16};
    check(ws_convert_weights(arguments.source.c_str(), arguments.net.c_str(), &options, arguments.output.c_str()));
  } else if (std::filesystem::path(arguments.source).extension() == ".safetensors") {
    report("--net is required for .safetensors weights (see --help)");
    return kWrongUsage;
  } else {
    try {
      convert::convert_onnx(arguments.source, onnx_options(arguments), arguments.output);
    } catch (const convert::Refusal& refusal) {
      report(fmt::format("{} cannot be converted:", arguments.source));
      for (const std::string& reason : refusal.reasons) fmt::print(stderr, "  {}\n", printable(reason));
      return kFailure;
    }
  }
  const Json model = inspect_model(arguments.output);
  if (arguments.json) {
    print_json({{"model", arguments.output}, {"net", model["net"]}, {"checksum", model["checksum"]}});
  } else {
    fmt::print("Wrote {}, {}\n", printable(arguments.output), model_headline(model));
  }
  return kSuccess;
}

}  // namespace ws::cli

// The commands, each returning the exit status.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/warpsight.h"

namespace ws::cli {

inline constexpr int kSuccess = 0, kFailure = 1, kWrongUsage = 2;

struct OnnxArguments {
  std::vector<std::string> outputs, shapes;
  std::string labels;
  std::vector<float> mean, deviation;
  int white = 0;
  bool bgr = false;
};

struct Arguments {
  std::string device = "auto";
  ws_precision precision = WS_PRECISION_AUTO;
  int threads = 0;
  bool json = false;

  std::string source, net, model, index, output;
  int max_side = 0;
  OnnxArguments onnx;
  std::vector<std::string> inputs, images;
  bool profile = false, dump_layers = false;

  int top = 10;
  std::vector<float> box;
  ws_expansion expansion = WS_EXPAND_NONE;
  std::string html;

  std::string lexicon, draw;
  std::vector<float> scales;
  std::optional<float> min_score;
  float text_threshold = 0;

  std::vector<float> point;
  int offset_group = 0;

  std::string truth, results, split;
  std::vector<std::string> classes;
  std::vector<double> ious{0.5};
  bool binary = false;
};

int convert_command(const Arguments& arguments);
int inspect_command(const Arguments& arguments);
int run_command(const Arguments& arguments);
int describe_command(const Arguments& arguments);
int index_build_command(const Arguments& arguments);
int search_command(const Arguments& arguments);
int spot_command(const Arguments& arguments);
int detect_command(const Arguments& arguments);
int segment_command(const Arguments& arguments);
int trace_command(const Arguments& arguments);
int eval_icdar_command(const Arguments& arguments);
int eval_voc_command(const Arguments& arguments);
int eval_coco_command(const Arguments& arguments);
int eval_masks_command(const Arguments& arguments);

}  // namespace ws::cli

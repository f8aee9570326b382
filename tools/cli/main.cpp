#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>

#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

using Command = int (*)(const Arguments&);

class Parser {
 public:
  Parser() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", ws_version());
    add_model_commands();
    add_photo_commands();
    add_spot_command();
    add_detection_commands();
    add_eval_commands();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const bool unknown = argc > 1 && argv[1][0] != '-' && app_.get_subcommands().empty();
      report((unknown ? std::string("there is no command ") + argv[1] : error.what()) + " (see --help)");
      return kWrongUsage;
    }
    return chosen_(arguments_);
  }

 private:
  template <class Enum>
  static void add_choice(CLI::App& command, const std::string& name, Enum& target,
                         const std::map<std::string, Enum>& values, const std::string& help) {
    command
        .add_option_function<std::string>(
            name, [&target, values](const std::string& value) { target = values.at(value); }, help)
        ->check(CLI::IsMember(values));
  }

  CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& help, Command function) {
    CLI::App& command = *parent.add_subcommand(name, help);
    command.callback([this, function] { chosen_ = function; });
    command.add_option("--device", arguments_.device, "auto, cpu, cuda or cuda:N")->check([](const std::string& value) {
      const bool numbered = value.size() > 5 && value.starts_with("cuda:") &&
                            value.find_first_not_of("0123456789", 5) == std::string::npos;
      return value == "auto" || value == "cpu" || value == "cuda" || numbered
                 ? ""
                 : value + " is not auto, cpu, cuda or cuda:N";
    });
    add_choice(command, "--precision", arguments_.precision,
               {{"f32", WS_PRECISION_F32}, {"f16", WS_PRECISION_F16}, {"bf16", WS_PRECISION_BF16}},
               "Default: f32 on the CPU, f16 on a GPU");
    command.add_option("--threads", arguments_.threads, "On the CPU. Default: all cores")->check(CLI::Range(1, 1024));
    command.add_flag("--json", arguments_.json, "Print one JSON object a line");
    return command;
  }

  void add_onnx_options(CLI::App& convert) {
    OnnxArguments& onnx = arguments_.onnx;
    const auto colours = [&](const std::string& name, std::vector<float>& values, const std::string& help) {
      return convert.add_option(name, values, help)->delimiter(',')->expected(3);
    };
    for (CLI::Option* option :
         {convert.add_option("--output-tensor", onnx.outputs, "Give this tensor in place of the model's outputs"),
          convert.add_option("--shape", onnx.shapes, "Fix an input's size, as in x=1,3,224,224"),
          convert.add_option("--labels", onnx.labels, "A text file with a name for each class"),
          colours("--mean", onnx.mean, "The model takes photos, minus these three numbers"),
          colours("--std", onnx.deviation, "and divided by these"),
          convert.add_option("--white", onnx.white, "Pixels run from 0 to this before that. Default: 1")
              ->check(CLI::IsMember({1, 255})),
          convert.add_flag("--bgr", onnx.bgr, "The model takes blue first")}) {
      option->allow_extra_args(false)->excludes("--net")->group("For ONNX");
    }
  }

  void add_model_commands() {
    CLI::App& convert =
        add_command(app_, "convert", "Make a .wsm model from an ONNX model or from weights", convert_command);
    convert.add_option("SOURCE", arguments_.source, "An .onnx file, or with --net a .safetensors file")->required();
    convert.add_option("-o,--output", arguments_.output, "The model to write")->required();
    convert.add_option("--net", arguments_.net, "The architecture of the weights")
        ->check(CLI::IsMember(
            {"resnet18", "resnet34", "resnet50", "resnet101", "vgg16", "fots", "rfcn", "faster-rcnn", "deeplab"}));
    convert
        .add_option("--max-side", arguments_.max_side,
                    "Shrink larger photos to this (1024), or for fots tile them (2048)")
        ->check(CLI::Range(64, 16384));
    add_onnx_options(convert);

    add_command(app_, "inspect", "Check a model and list its layers", inspect_command)
        .add_option("MODEL", arguments_.model)
        ->required();

    CLI::App& run = add_command(app_, "run", "Run a model on .npy tensors", run_command);
    run.add_option("MODEL", arguments_.model)->required();
    run.add_option("--input", arguments_.inputs, "NAME=FILE.npy, for each input")
        ->required()
        ->allow_extra_args(false)
        ->check([](const std::string& value) {
          return value.find('=') == std::string::npos ? value + " is not NAME=FILE.npy" : "";
        });
    run.add_option("-o,--output", arguments_.output, "The folder for the outputs")->required();
    run.add_flag("--profile", arguments_.profile, "Print each layer's time");
    run.add_flag("--dump-layers", arguments_.dump_layers, "Also write every layer's output");
  }

  void add_photo_commands() {
    const std::string images = "Files or folders";
    CLI::App& describe = add_command(app_, "describe", "Write the CroW descriptors of photos", describe_command);
    describe.add_option("MODEL", arguments_.model)->required();
    describe.add_option("IMAGE", arguments_.images, images)->required();
    describe.add_option("-o,--output", arguments_.output, "The .npy file to write, a row for each photo")->required();

    CLI::App& index = *app_.add_subcommand("index", "Make an index of photos")->require_subcommand(1);
    CLI::App& build =
        add_command(index, "build", "Index photos, replacing any index at the output", index_build_command);
    build.add_option("IMAGE", arguments_.images, images)->required();
    build.add_option("--model", arguments_.model)->required();
    build.add_option("--method", "Default: crow")->check(CLI::IsMember({"crow"}));
    build.add_option("-o,--output", arguments_.output, "The index: a folder")->required();

    CLI::App& search = add_command(app_, "search", "Find the indexed photos most like these", search_command);
    search.add_option("INDEX", arguments_.index)->required();
    search.add_option("IMAGE", arguments_.images, images)->required();
    search.add_option("--top", arguments_.top, "Hits for each query. Default: 10")->check(CLI::Range(1, 1 << 30));
    search.add_option("--box", arguments_.box, "X1,Y1,X2,Y2: search for this part of the query")
        ->delimiter(',')
        ->expected(4)
        ->allow_extra_args(false);
    add_choice(search, "--expand", arguments_.expansion, {{"global", WS_EXPAND_GLOBAL}},
               "Add the best hits to the query, and search again");
    search.add_option("--html", arguments_.html, "Also write a page of the results");
    search.add_option("--model", arguments_.model, "Where the index's model is, if it has moved");
  }

  // CLI::Range lets NaN through.
  static CLI::Validator number_in(double least, double most) {
    const std::string range = fmt::format("from {} to {}", least, most);
    const auto check = [=](const std::string& text) {
      double value = 0;
      const bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
      return fits ? "" : fmt::format("{} is not a number {}", text, range);
    };
    return {check, range};
  }

  std::vector<CLI::Option*> add_spot_options(CLI::App& command) {
    return {
        command.add_option("--lexicon", arguments_.lexicon,
                           "A file of the words to expect, or a folder with voc_STEM.txt for each photo"),
        command
            .add_option("--scales", arguments_.scales, "Read at just these, as in 1,2. Default: what the text needs")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(number_in(1.0 / 64, 8)),
        command.add_option("--min-score", arguments_.min_score, "Leave out readings under this. Default: 0.5")
            ->check(number_in(0, 1)),
        command.add_option("--text-threshold", arguments_.text_threshold, "The detector's. Default: 0.9")
            ->check(number_in(0.001, 0.999))};
  }

  void add_spot_command() {
    CLI::App& spot = add_command(app_, "spot", "Find and read the text in photos", spot_command);
    spot.add_option("MODEL", arguments_.model, "Such as models/fots-small.wsm")->required();
    spot.add_option("IMAGE", arguments_.images, "Files or folders")->required();
    spot.add_option("--draw", arguments_.draw, "Also write each photo into this folder, with boxes and text");
    add_spot_options(spot);
  }

  template <class Value>
  static CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<Value>& values,
                               const std::string& help) {
    return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
  }

  CLI::App& add_drawing_command(const std::string& name, const std::string& help, const std::string& drawn,
                                Command function) {
    CLI::App& command = add_command(app_, name, help, function);
    command.add_option("MODEL", arguments_.model)->required();
    command.add_option("IMAGE", arguments_.images, "Files or folders")->required();
    command.add_option("--draw", arguments_.draw, "Also write each photo into this folder, with " + drawn);
    return command;
  }

  CLI::Option* add_min_score(CLI::App& command, const std::string& usual) {
    return command
        .add_option("--min-score", arguments_.min_score, "Only objects that score above this. Default: " + usual)
        ->check(number_in(0, 1));
  }

  void add_detection_commands() {
    add_min_score(add_drawing_command("detect", "Find the objects in photos", "their boxes", detect_command), "0.5");
    add_drawing_command("segment", "Give each pixel of photos a class", "its classes tinted", segment_command)
        .add_option("-o,--output", arguments_.output, "The folder for each photo's STEM-labels.png")
        ->required();
    CLI::App& trace =
        add_drawing_command("trace", "Show where a deformable model samples, and how far its offsets reach",
                            "the points, and again with the bins", trace_command);
    add_list(trace, "--point", arguments_.point, "X,Y: follow this pixel. Default: the centre of the box or the photo")
        ->expected(2);
    add_list(trace, "--box", arguments_.box,
             "X1,Y1,X2,Y2: show this box's bins. Default, without --point: the best object")
        ->expected(4);
    trace.add_option("--group", arguments_.offset_group,
                     "Whose offsets to follow, where groups of channels have their own. Default: 0");
  }

  // Each benchmark scores either a model on photos, or results that were saved.
  CLI::App& add_benchmark(CLI::App& eval, const std::string& name, const std::string& help, Command function) {
    CLI::App& command = add_command(eval, name, help, function);
    command.add_option("TRUTH", arguments_.truth, "The labels")->required();
    CLI::App& source = *command.add_option_group("What to score")->require_option(1);
    CLI::Option* model = source.add_option("--model", arguments_.model, "Run this on --images");
    source.add_option("--results", arguments_.results, "Saved --json output, or the benchmark's own result files");
    model->needs(command.add_option("--images", arguments_.images, "Files or folders")->needs(model));
    return command;
  }

  void add_eval_commands() {
    CLI::App& eval = *app_.add_subcommand("eval", "Score against a benchmark's labels")->require_subcommand(1);
    CLI::App& icdar =
        add_benchmark(eval, "icdar", "Text spotting; TRUTH is a folder of gt_STEM.txt files", eval_icdar_command);
    for (CLI::Option* option : add_spot_options(icdar)) option->needs("--images");

    const std::string split = "Only the images that this text file names, or ImageSets' list of that name";
    CLI::App& voc =
        add_benchmark(eval, "voc", "Detection; TRUTH is a VOC folder, or one of XML files", eval_voc_command);
    voc.get_option("--model")->remove_needs(voc.get_option("--images")->description("Default: TRUTH/JPEGImages"));
    voc.add_option("--split", arguments_.split, split);
    add_list(voc, "--iou", arguments_.ious, "The overlap needed, as in 0.5,0.7. Default: 0.5")->check(number_in(0, 1));
    CLI::App& coco = add_benchmark(eval, "coco", "Detection; TRUTH is a COCO JSON file", eval_coco_command);
    for (CLI::App* command : {&voc, &coco}) {
      add_min_score(*command, "0.001")->needs(command->get_option("--model"));
      add_list(*command, "--classes", arguments_.classes, "Score only these, as in cat,dog");
    }

    CLI::App& masks =
        add_benchmark(eval, "masks", "Segmentation; TRUTH is a folder of STEM.png files", eval_masks_command);
    masks.add_option("--split", arguments_.split, split);
    masks.add_flag("--binary", arguments_.binary, "Every value but 0 is class 1");
  }

  CLI::App app_{"Vision models that sample by position, on CPUs and NVIDIA GPUs", "warpsight"};
  Arguments arguments_;
  Command chosen_ = nullptr;
};

}  // namespace
}  // namespace ws::cli

int main(int argc, char** argv) {
  using namespace ws::cli;
  try {
    const int status = Parser().run(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    report(error.what());
    return kFailure;
  }
}

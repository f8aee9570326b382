#include <algorithm>

#include "layers/passes.h"
#include "nets/backbones/checkpoint.h"
#include "nets/deformable/network.h"
#include "runtime/json.h"

namespace ws {
namespace {

constexpr int64_t kOffsetsPerGroup = 18;

void read_shape(const Checkpoint& checkpoint, DeformableDesign& design) {
  design.trunk = checkpoint.resnet();
  const auto optional_outputs = [&](const std::string& name) {
    return checkpoint.has(name) ? checkpoint.outputs(name) : 0;
  };
  design.last_stage = {std::exchange(design.trunk.blocks[3], 0), checkpoint.outputs("layer4.0.conv2.weight"),
                       optional_outputs("layer4.0.conv3.weight")};
  design.offset_groups = optional_outputs("layer4.0.conv2.offset_weight") / kOffsetsPerGroup;
  design.reduced_width = checkpoint.outputs("head.reduce.weight");
  if (design.net != DeformableNet::deeplab) design.proposal_width = checkpoint.outputs("rpn.conv.weight");
  if (design.net == DeformableNet::faster_rcnn) design.hidden_width = checkpoint.outputs("head.fc1.weight");
}

template <class Number>
Number read_number(const Container& file, const std::string& key, double least, double most) {
  const auto value = Json::parse(file.text(key)).get<double>();
  require(value >= least && value <= most, "{} is {}, expected {} to {}", key, value, least, most);
  return static_cast<Number>(value);
}

void read_settings(const Container& file, DeformableDesign& design) {
  constexpr double kMostSide = 16384, kMostCandidates = 1 << 24, kMostBoxes = 1 << 16;
  Json::parse(file.text("classes")).get_to(design.classes);
  design.short_side = read_number<int>(file, "short_side", 1, kMostSide);
  design.long_side = read_number<int>(file, "long_side", 1, kMostSide);
  if (design.net == DeformableNet::deeplab) return;
  design.anchors.clear();
  for (const auto& [width, height] : Json::parse(file.text("anchors")).get<std::vector<std::pair<float, float>>>()) {
    require(width > 0 && height > 0, "an anchor is {}x{}, expected some area", width, height);
    design.anchors.insert(design.anchors.end(), {width, height});
  }
  design.proposals.candidates = read_number<int>(file, "candidates", 1, kMostCandidates);
  design.proposals.capacity = read_number<int>(file, "proposals", 1, kMostBoxes);
  design.proposals.iou_threshold = read_number<float>(file, "proposal_nms", 0, 1);
  design.detections.capacity = read_number<int>(file, "detections", 1, kMostBoxes);
  design.detections.iou_threshold = read_number<float>(file, "nms", 0, 1);
}

}  // namespace

ModelFile convert_deformable(const std::string& path, DeformableNet net) {
  const SharedBytes bytes = map_file(path);
  return concerning(path, [&] {
    const Container file = parse_safetensors(bytes);
    const std::string_view name = kDeformableNets[static_cast<int>(net)];
    Checkpoint checkpoint(file, name);
    if (const auto stated = file.metadata.find("net"); stated != file.metadata.end() && stated->second != name) {
      checkpoint.refuse("they are for " + stated->second);
    }
    DeformableDesign design{net};
    read_shape(checkpoint, design);
    reading_file([&] { read_settings(file, design); });
    ModelFile model = build_deformable(design, std::bind_front(&Checkpoint::read, &checkpoint));
    checkpoint.require_all_read();
    optimize(model);
    return model;
  });
}

}  // namespace ws

#include "nets/backbones/backbones.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ws {

using Map = NetBuilder::Map;

Map add_resnet_block(NetBuilder& net, const std::string& name, const Map& input,
                     std::span<const NetBuilder::ConvShape> convs, int64_t stride, const std::string& output) {
  Map map = input;
  for (size_t i = 1; i <= convs.size(); ++i) {
    map =
        net.batch_norm(fmt::format("{}.bn{}", name, i), net.conv(fmt::format("{}.conv{}", name, i), map, convs[i - 1]));
    if (i < convs.size()) map = net.relu(fmt::format("{}.relu{}", name, i), map);
  }
  Map shortcut = input;
  if (stride != 1 || input.channels != map.channels) {
    shortcut =
        net.batch_norm(name + ".downsample.1", net.conv(name + ".downsample.0", input, {map.channels, 1, stride}));
  }
  return net.relu(output, net.add(name + ".sum", map, shortcut));
}

std::vector<Map> add_resnet_stages(NetBuilder& net, const Map& image, const ResNetShape& shape,
                                   const std::string& output) {
  Map map = net.relu("stem", net.batch_norm("bn1", net.conv("conv1", image, {shape.width, 7, 2})));
  map = net.max_pool("maxpool", map, 3, 2, 1);
  std::vector<Map> stages;
  for (int stage = 0; stage < 4 && shape.blocks[stage] > 0; ++stage) {
    for (int block = 0; block < shape.blocks[stage]; ++block) {
      const std::string name = fmt::format("layer{}.{}", stage + 1, block);
      const int64_t width = shape.width << stage, stride = stage > 0 && block == 0 ? 2 : 1;
      using Convs = std::vector<NetBuilder::ConvShape>;
      const Convs convs = shape.bottleneck ? Convs{{width, 1}, {width, 3, stride}, {4 * width, 1}}
                                           : Convs{{width, 3, stride}, {width, 3}};
      map = add_resnet_block(net, name, map, convs, stride,
                             stage == 3 && block + 1 == shape.blocks[stage] ? output : name);
    }
    stages.push_back(map);
  }
  return stages;
}

Map add_resnet(NetBuilder& net, const Map& image, const ResNetShape& shape, const std::string& output) {
  return add_resnet_stages(net, image, shape, output).back();
}

Map add_vgg16(NetBuilder& net, const Map& image, const std::string& output) {
  Map map = image;
  int module = 0;  // torchvision numbers convolutions, ReLUs and pools alike.
  for (int stage = 1; stage <= 5; ++stage, ++module) {
    for (int conv = 1; conv <= (stage <= 2 ? 2 : 3); ++conv, module += 2) {
      map = net.conv(fmt::format("features.{}", module), map, {std::min(32 << stage, 512), 3, 1, true});
      map = net.relu(fmt::format("conv{}_{}", stage, conv), map);
    }
    map = net.max_pool(stage == 5 ? output : fmt::format("pool{}", stage), map, 2, 2, 0);
  }
  return map;
}

ModelFile build_backbone(const std::string& name, const WeightSource& weights) {
  static const std::map<std::string, ResNetShape> kResNets{{"resnet18", {{2, 2, 2, 2}, false}},
                                                           {"resnet34", {{3, 4, 6, 3}, false}},
                                                           {"resnet50", {{3, 4, 6, 3}, true}},
                                                           {"resnet101", {{3, 4, 23, 3}, true}}};
  require(name == "vgg16" || kResNets.contains(name), "net is \"{}\", expected one of {}", name,
          fmt::join(kBackboneNames, ", "));
  ModelFile model{.net = name, .preprocessing = kImageNetPreprocessing};
  NetBuilder net(model, weights);
  const Map image = net.input("image", 3);
  model.graph.outputs = {
      (name == "vgg16" ? add_vgg16(net, image, "features") : add_resnet(net, image, kResNets.at(name), "features"))
          .name};
  return model;
}

}  // namespace ws

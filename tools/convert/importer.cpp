#include "tools/convert/importer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/convert/problems.h"
#include "tools/convert/rule_book.h"

namespace ws::convert {
namespace {

using Names = std::set<std::string>;
using Branch = std::shared_ptr<const OnnxGraph>;

// What open sizes are taken to be. A batch of 2 shows where that axis lies, which one of 1 would hide.
struct Example {
  int64_t batch, height, width;
};

// Text recognisers often leave their height open, and yet take only one.
constexpr Example kExamples[] = {{2, 256, 256}, {1, 256, 256}, {2, 48, 320},  {2, 32, 128},  {1, 48, 320},
                                 {1, 32, 128},  {1, 64, 256},  {1, 224, 224}, {1, 320, 320}, {1, 416, 416},
                                 {1, 512, 512}, {1, 640, 640}, {1, 299, 299}, {1, 300, 300}};

bool any_in(const std::vector<std::string>& names, const Names& set) {
  return std::any_of(names.begin(), names.end(), [&](const std::string& name) { return set.contains(name); });
}

// A node's inputs, with what its branches read.
void add_inputs(const OnnxNode& node, Names& names) {
  names.insert(node.inputs.begin(), node.inputs.end());
  for (const auto& attribute : node.attributes) {
    if (const auto* branch = std::get_if<Branch>(&attribute.second)) {
      names.insert((*branch)->outputs.begin(), (*branch)->outputs.end());
      for (const OnnxNode& inner : (*branch)->nodes) add_inputs(inner, names);
    }
  }
  names.erase("");
}

// torchvision's detectors have such a branch for no boxes. The one that suppresses boxes then gives the same.
bool gives_empty_list(const OnnxAttribute& attribute) {
  const auto* branch = std::get_if<Branch>(&attribute);
  if (!branch || (*branch)->nodes.size() != 1) return false;
  const OnnxNode& node = (*branch)->nodes[0];
  if (node.op != "Constant" || node.outputs != (*branch)->outputs || !node.attributes.contains("value")) return false;
  const auto* tensor = std::get_if<LazyTensor>(&node.attributes.at("value"));
  return tensor && (*tensor)().stored.shape == Shape{0};
}

// What is known of the source's values from the nodes that read them.
struct Uses {
  Names needed, feeding_products, transposed;
};

Uses find_uses(const OnnxGraph& graph, const std::vector<std::string>& outputs) {
  Uses uses{{outputs.begin(), outputs.end()}};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!any_in(node->outputs, uses.needed)) continue;
    add_inputs(*node, uses.needed);
    const Rule* rule = rule_for(node->op);
    if (!rule || node->inputs.empty()) continue;
    if (node->op == "Transpose" || any_in(node->outputs, uses.transposed)) {
      const bool keeps_shape = node->op == "Cast" || node->op == "Mul" || node->op == "Sub" || node->op == "Div";
      if (node->op == "Transpose" || keeps_shape) uses.transposed.insert(node->inputs[0]);
    }
    if (rule->flow == Flow::product || (rule->flow != Flow::none && any_in(node->outputs, uses.feeding_products))) {
      uses.feeding_products.insert(node->inputs.begin(),
                                   rule->flow == Flow::first ? node->inputs.begin() + 1 : node->inputs.end());
    }
  }
  return uses;
}

// One walk through the graph, with one example of the sizes.
class Attempt {
 public:
  Attempt(const OnnxModel& model, const Options& options, const Uses& uses, const std::vector<std::string>& outputs,
          const Example& example)
      : opset_(model.opset), options_(options), uses_(uses), initializers_(model.graph.initializers) {
    if (opset_ != 0 && (opset_ < kFirstOpset || opset_ > kLastOpset)) {
      problems.add("the model", fmt::format("its opset is {}, expected {} to {}", opset_, kFirstOpset, kLastOpset));
    }
    for (const OnnxInput& input : model.graph.inputs) {
      if (!options.outputs.empty() && !uses.needed.contains(input.name)) continue;
      noting_problems("input " + input.name, "", {input.name}, [&] { add_input(input, example); });
    }
    walk(model.graph);
    for (const std::string& output : outputs) {
      if (!failed_.contains(output)) noting_problems("output " + output, "", {}, [&] { add_output(output); });
    }
  }

  Builder net;
  Problems problems;
  bool sizes_are_suspect = false;  // Whether another example might do better.
  bool follows_example = false;    // Whether a rank or a branch was taken from it.
  int nodes_lowered = 0;

 private:
  template <class Body>
  void noting_problems(const std::string& subject, const std::string& node, const std::vector<std::string>& results,
                       const Body& body) {
    try {
      body();
    } catch (const Error& error) {
      problems.add(subject, error.what(), node);
      sizes_are_suspect |= has_open_sizes_ && error.code() == ErrorCode::invalid_argument;
      failed_.insert(results.begin(), results.end());
    }
  }

  void add_input(const OnnxInput& source, const Example& example) {
    require_supported(source.type != onnx_type::kDouble, "its type is DOUBLE");
    const DType dtype = storage_for(source.type);
    GraphInput input{source.name, source.sizes.value_or(Integers()), dtype};
    if (const auto fixed = options_.shapes.find(source.name); fixed != options_.shapes.end()) {
      const auto allows = [](int64_t declared, int64_t size) {
        return declared == GraphInput::kAnySize || declared == size;
      };
      require_supported(!source.sizes || std::equal(input.sizes.begin(), input.sizes.end(), fixed->second.begin(),
                                                    fixed->second.end(), allows),
                        "--shape gives {}, but the model has {}", fixed->second, input.sizes);
      input.sizes = fixed->second;
    } else {
      require_supported(source.sizes.has_value(), "the model does not give its rank, so it needs --shape");
    }
    Integers sizes = input.sizes;
    const bool is_image = sizes.size() == 4, has_channels_last = uses_.transposed.contains(source.name);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] != GraphInput::kAnySize) continue;
      has_open_sizes_ = true;
      const Integers guesses = !is_image           ? Integers{example.batch}
                               : has_channels_last ? Integers{example.batch, example.height, example.width, 3}
                                                   : Integers{example.batch, 3, example.height, example.width};
      sizes[axis] = axis < guesses.size() ? guesses[axis] : example.width;
    }
    const bool is_map = uses_.feeding_products.contains(source.name) || options_.photos;
    if (dtype == DType::f32 && is_map && !has_channels_last && (is_image || sizes.size() == 2))
      input.plain_type.reset();
    Value& value = values_[source.name] = net.input(input, Shape(sizes));
    value.declared_type = source.type;
  }

  const Value& value_of(const std::string& name) {
    if (!values_.contains(name)) {
      require(initializers_.contains(name), "there is no tensor {}", name);
      values_[name] = constant_from(net, initializers_.at(name)());
    }
    return values_.at(name);
  }

  void walk(const OnnxGraph& graph) {
    for (const OnnxNode& node : graph.nodes) {
      if (!any_in(node.outputs, uses_.needed)) continue;
      const std::vector<std::string> objections = objections_to(node);
      for (const std::string& objection : objections) problems.add(node.op, objection, node.name);
      if (objections.empty() && !any_in(node.inputs, failed_)) {
        noting_problems(node.op, node.name, node.outputs, [&] { lower(node); });
      } else {
        failed_.insert(node.outputs.begin(), node.outputs.end());
      }
      failed_.erase("");
    }
  }

  void lower(const OnnxNode& node) {
    require_supported(opset_ != 0 || node.op.find("::") != std::string::npos, "the model does not say its opset");
    net.begin(node.name, any_in(node.outputs, uses_.feeding_products));
    Values inputs;
    for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Value{} : value_of(name));
    const Call call(net, node, opset_, std::move(inputs));
    const Values results = node.op == "If" ? follow_branch(node, call[0]) : rule_for(node.op)->lower(call);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (!uses_.needed.contains(name)) continue;
      require_supported(i < results.size(), "its output {} is not supported", i + 1);
      if (!results[i]) failed_.insert(name);
      if (results[i]) net.suggest_name(values_[name] = results[i], name);
    }
    follows_example |= node.op == "If" || (node.op == "Squeeze" && !call.has("axes") && !call.optional(1));
    ++nodes_lowered;
  }

  // Takes the branch that the example takes. Sizes that would take the other one are refused when they come.
  Values follow_branch(const OnnxNode& node, const Value& condition) {
    require_supported(condition.known != Known::when_run, "its condition depends on the data");
    require(condition.kind == Kind::i64 && condition.shape().count() == 1, "its condition is not one truth value");
    const int64_t holds = *static_cast<const int64_t*>(condition.stored.values);
    const auto found = node.attributes.find(holds != 0 ? "then_branch" : "else_branch");
    require(found != node.attributes.end() && std::holds_alternative<Branch>(found->second), "it lacks a branch");
    const OnnxGraph& branch = *std::get<Branch>(found->second);
    initializers_.insert(branch.initializers.begin(), branch.initializers.end());
    walk(branch);
    net.begin(node.name, false);
    const Value is_same = formula(fmt::format("equal x0 {}", holds), {condition});
    Values results;
    const auto other = node.attributes.find(holds != 0 ? "else_branch" : "then_branch");
    const bool other_is_empty = other != node.attributes.end() && gives_empty_list(other->second);
    for (const std::string& name : branch.outputs) {
      if (failed_.contains(name)) {
        results.emplace_back();
        continue;
      }
      const Value& result = value_of(name);
      const bool may_agree = other_is_empty && result.rank() == 1;
      results.push_back(guarded(result,
                                may_agree ? formula("equal x1 0; add x0 t0", {is_same, shape_of(result)}) : is_same,
                                "an If takes its other branch at this size than at the one it was converted for"));
    }
    return results;
  }

  void add_output(const std::string& name) {
    net.begin(name, false);
    const Value& value = value_of(name);
    // These two orders leave the arena through the fast kernels.
    const bool stays = value.is_float() && value.order == channels_last_order(value.rank());
    net.add_output(stays ? value : plain(value), name);
  }

  int opset_;
  const Options& options_;
  const Uses& uses_;
  std::map<std::string, LazyTensor> initializers_;
  std::map<std::string, Value> values_;
  Names failed_;
  bool has_open_sizes_ = false;
};

}  // namespace

Builder::Result import_graph(const OnnxModel& model, const Options& options) {
  for (const auto& shape : options.shapes) {
    const auto& inputs = model.graph.inputs;
    require(
        std::any_of(inputs.begin(), inputs.end(), [&](const OnnxInput& input) { return input.name == shape.first; }),
        "--shape names {}, which is not one of its inputs", shape.first);
  }
  std::vector<std::string> outputs;
  for (Names seen; const std::string& name : options.outputs.empty() ? model.graph.outputs : options.outputs) {
    if (seen.insert(name).second) outputs.push_back(name);
  }
  const Uses uses = find_uses(model.graph, outputs);
  std::vector<std::string> reasons;
  for (int most_lowered = -1; const Example& example : kExamples) {
    Attempt attempt(model, options, uses, outputs, example);
    if (attempt.problems.empty()) {
      // A Squeeze or an If may hold for only one of the two, and a batch of 1 is the more usual.
      if (attempt.follows_example && example.batch > 1) {
        Attempt single(model, options, uses, outputs, {1, example.height, example.width});
        if (single.problems.empty()) return std::move(single.net).finish();
      }
      return std::move(attempt.net).finish();
    }
    if (attempt.nodes_lowered > most_lowered) {
      most_lowered = attempt.nodes_lowered;
      reasons = attempt.problems.lines();
      if (attempt.sizes_are_suspect) reasons.emplace_back("If the model takes only some sizes, name one with --shape.");
    }
    if (!attempt.sizes_are_suspect) break;
  }
  throw Refusal(std::move(reasons));
}

}  // namespace ws::convert

// What the runtime knows of an operator. The operators themselves are handed to it as a table.
#pragma once

#include <functional>
#include <memory>
#include <set>

#include "kernels/core/queue.h"
#include "runtime/model_file.h"

namespace ws {

struct TensorType {
  DType dtype;
  Shape shape;
};

// Immutable once built, and shared by threads. No output or scratch size may fall as an input grows.
class Layer {
 public:
  virtual ~Layer() = default;

  virtual std::vector<TensorType> output_types(std::span<const TensorType> inputs) const = 0;
  virtual size_t scratch_bytes(const Device&, std::span<const TensorType>) const { return 0; }
  // An input that the first output may overwrite if nothing reads it later, or -1.
  virtual int reusable_input() const { return -1; }
  // Comes before a blocking run, and for the size that a context is prepared for. It may allocate and wait.
  virtual void tune(std::span<const View>) const {}
  virtual void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const = 0;
};

class SingleOutputLayer : public Layer {
 public:
  virtual TensorType output_type(std::span<const TensorType> inputs) const = 0;
  virtual void run(const Queue& queue, std::span<const View> inputs, const View& output) const = 0;

  std::vector<TensorType> output_types(std::span<const TensorType> inputs) const final { return {output_type(inputs)}; }
  void run_all(const Queue& queue, std::span<const View> inputs, std::span<const View> outputs) const final {
    run(queue, inputs, outputs[0]);
  }
};

// A node as a layer's constructor reads it. Whatever is left unread is refused, so that nothing is ignored in silence.
class NodeReader {
 public:
  NodeReader(const Node& node, const ModelFile& model, const Device& device, DType dtype)
      : node_(node), model_(model), device_(device), dtype_(dtype) {}

  const std::string& op() const { return node_.op; }
  const Device& device() const { return device_; }
  DType dtype() const { return dtype_; }

  void require_inputs(size_t count) const;
  int integer(const std::string& name, int fallback);
  double real(const std::string& name, double fallback);
  // As many values as `fallback` has.
  std::vector<int> integers(const std::string& name, std::vector<int> fallback);
  // The attribute's place among `names`, as an enum; the first if it is absent.
  template <class Enum>
  Enum choice(const std::string& name, std::initializer_list<std::string_view> names) {
    return static_cast<Enum>(index_among(name, names));
  }

  ConstView weight(const std::string& role);
  ConstView optional_weight(const std::string& role);

  void require_all_read() const;

 private:
  template <class T>
  const T* find(const std::string& name, const char* kind);
  int index_among(const std::string& name, std::initializer_list<std::string_view> names);

  const Node& node_;
  const ModelFile& model_;
  Device device_;
  DType dtype_;
  std::set<std::string> read_attributes_, read_weights_;
};

using LayerTable = std::map<std::string, std::unique_ptr<Layer> (*)(NodeReader&)>;

}  // namespace ws

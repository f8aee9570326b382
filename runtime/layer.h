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
  const void* values = nullptr;  // In host memory, if they are known when the size is planned.
};

// Where a layer's work is done. Those that the host may do have one output and own no device memory.
enum class Placement {
  device,
  anywhere,        // On the host, when a size is planned, if all its inputs are known then.
  host_if_needed,  // The same, but only if planning needs the result: it may be far larger than the inputs.
  shapes,          // On the host, from the inputs' shapes alone.
  constant,        // Nowhere: its type holds its values.
};

// Immutable once built, and shared by threads. No output or scratch size may fall as an input grows.
class Layer {
 public:
  virtual ~Layer() = default;

  virtual std::vector<TensorType> output_types(std::span<const TensorType> inputs) const = 0;
  virtual size_t scratch_bytes(const Device&, std::span<const TensorType>) const { return 0; }
  // An input that the first output may overwrite if nothing reads it later, or -1.
  virtual int reusable_input() const { return -1; }
  virtual Placement placement() const { return Placement::device; }
  // The inputs from this one on decide sizes. Their types have `values`, and their views are of host memory.
  virtual size_t first_planning_input() const { return SIZE_MAX; }
  // Of a constant: its values on the model's device.
  virtual const void* resident() const { return nullptr; }
  // If so, the last output is i64 [1], and only that many rows of the first are results. Later layers get just those.
  virtual bool counts_rows() const { return false; }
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

  size_t input_count() const { return node_.inputs.size(); }
  void require_inputs(size_t count) const;
  bool has(const std::string& name) const { return node_.attributes.contains(name); }
  int integer(const std::string& name, int fallback);
  double real(const std::string& name, double fallback);
  // As many values as `fallback` has.
  std::vector<int> integers(const std::string& name, std::vector<int> fallback);
  // Of any length; empty if it is absent.
  std::vector<int64_t> list(const std::string& name);
  std::string text(const std::string& name);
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

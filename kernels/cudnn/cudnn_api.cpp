#include "kernels/cudnn/cudnn_api.h"

#include <dlfcn.h>

#include <optional>
#include <string>

namespace ws::cudnn {
namespace {

std::optional<Api> load() {
  void* library = dlopen("libcudnn.so.9", RTLD_NOW | RTLD_LOCAL);
  if (!library) return {};
  Api api{};
  const auto find = [&]<class Function>(Function*& function, const std::string& name) {
    function = reinterpret_cast<Function*>(dlsym(library, ("cudnn" + name).c_str()));
    return function != nullptr;
  };
  const auto find_kind = [&](Api::Kind& kind, const std::string& name) {
    return find(kind.create, "Create" + name) && find(kind.destroy, "Destroy" + name);
  };
  const bool complete =
      find_kind(api.handle, "") && find_kind(api.tensor, "TensorDescriptor") &&
      find_kind(api.filter, "FilterDescriptor") && find_kind(api.convolution, "ConvolutionDescriptor") &&
      find_kind(api.activation, "ActivationDescriptor") && find(api.set_stream, "SetStream") &&
      find(api.set_tensor, "SetTensor4dDescriptor") && find(api.set_filter, "SetFilter4dDescriptor") &&
      find(api.set_convolution, "SetConvolution2dDescriptor") && find(api.set_groups, "SetConvolutionGroupCount") &&
      find(api.set_math, "SetConvolutionMathType") && find(api.set_activation, "SetActivationDescriptor") &&
      find(api.forward, "ConvolutionBiasActivationForward");
  return complete ? std::optional(api) : std::nullopt;
}

}  // namespace

const Api* installed() {
  static const std::optional<Api> api = load();
  return api ? &*api : nullptr;
}

}  // namespace ws::cudnn

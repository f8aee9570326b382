// What the library uses of cuDNN 9, found at run time: it is neither linked nor needed to build.
#pragma once

#include <cstddef>

namespace ws::cudnn {

// The values of cuDNN's enums.
inline constexpr int kSuccess = 0, kNhwc = 1, kCrossCorrelation = 1, kPropagateNan = 1;
inline constexpr int kFloat = 0, kHalf = 2, kBFloat16 = 9;
inline constexpr int kTensorOpMath = 1, kFmaMath = 3;
inline constexpr int kRelu = 1, kIdentity = 5;
inline constexpr int kImplicitGemm = 0, kImplicitPrecomputedGemm = 1, kWinograd = 6;

// Handles and descriptors are opaque pointers. Every function returns a status.
struct Api {
  struct Kind {
    int (*create)(void** object);
    int (*destroy)(void* object);
  };

  Kind handle, tensor, filter, convolution, activation;
  int (*set_stream)(void* handle, void* stream);
  int (*set_tensor)(void* tensor, int format, int type, int batch, int channels, int height, int width);
  int (*set_filter)(void* filter, int type, int format, int outputs, int inputs, int height, int width);
  int (*set_convolution)(void* convolution, int pad_y, int pad_x, int stride_y, int stride_x, int dilation_y,
                         int dilation_x, int mode, int sum_type);
  int (*set_groups)(void* convolution, int groups);
  int (*set_math)(void* convolution, int math);
  int (*set_activation)(void* activation, int mode, int nan, double ceiling);
  // y = activation(scale * conv(x, w) + z_scale * z + bias)
  int (*forward)(void* handle, const void* scale, void* x_tensor, const void* x, void* filter, const void* w,
                 void* convolution, int algorithm, void* workspace, size_t workspace_bytes, const void* z_scale,
                 void* z_tensor, const void* z, void* bias_tensor, const void* bias, void* activation, void* y_tensor,
                 void* y);
};

// Loads it on the first call, for good. Null if libcudnn.so.9 is not installed.
const Api* installed();

}  // namespace ws::cudnn

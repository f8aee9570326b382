/* warpsight: vision models that sample by position, on CPUs and NVIDIA GPUs. C99; needs no CUDA header.
 *
 * Errors     Every call that can fail returns a status, and ws_last_error says why. Nothing aborts, exits or prints.
 * Options    Each options struct starts with its own size, so that it can grow. Zero means the default in every other
 *            field, and a null pointer means all defaults:  ws_model_options options = {sizeof options};
 * Threads    Models, filters and indexes are immutable, and may be shared. A context or a builder serves one thread at
 *            a time. Handles may be freed in any order, and freeing null does nothing.
 * Devices    A device is "auto" (the default), "cpu", "cuda" or "cuda:N". The thread's current GPU is left as it was.
 *            A blocking call takes host memory. An enqueue call takes memory of the model's device and a cudaStream_t;
 *            it neither allocates on the device nor waits, so it can be captured in a CUDA graph. On the CPU the
 *            stream is ignored, and the work is done on return.
 * Overflow   If f16 overflows, a blocking call runs again in f32. An enqueue call saturates the value and sets the
 *            int32_t at `overflow`, in the device's memory; that pointer is required where results are f16.
 */
#ifndef WARPSIGHT_H
#define WARPSIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WS_API __attribute__((visibility("default")))

/* The library's version, as "major.minor.patch". */
WS_API const char* ws_version(void);

/* ---- Errors ---- */

typedef enum ws_status {
  WS_OK = 0,
  WS_ERROR_INVALID_ARGUMENT = 1,
  WS_ERROR_IO = 2,          /* A file cannot be opened or written. */
  WS_ERROR_BAD_FILE = 3,    /* It is damaged, or is not what was asked for. */
  WS_ERROR_UNSUPPORTED = 4, /* A newer format, an old GPU, an image type that we do not read. */
  WS_ERROR_NO_DEVICE = 5,
  WS_ERROR_DEVICE = 6, /* CUDA failed. */
  WS_ERROR_OUT_OF_MEMORY = 7,
  WS_ERROR_INTERNAL = 8
} ws_status;

/* One line about this thread's last failure, valid until its next one. */
WS_API const char* ws_last_error(void);

/* ---- Tensors and images ---- */

typedef enum ws_dtype { WS_F32 = 0, WS_F16 = 1, WS_BF16 = 2, WS_U8 = 3, WS_I64 = 4 } ws_dtype;

#define WS_MAX_RANK 6

typedef struct ws_shape {
  int32_t rank;
  int64_t sizes[WS_MAX_RANK];
} ws_shape;

/* Dense and row-major. */
typedef struct ws_tensor {
  void* data;
  ws_dtype dtype;
  ws_shape shape;
} ws_tensor;

/* 8 bits a channel; the fourth byte of RGBX and BGRX is ignored. */
typedef enum ws_pixel_format { WS_RGB = 0, WS_BGR = 1, WS_RGBX = 2, WS_BGRX = 3, WS_GREY = 4 } ws_pixel_format;

typedef struct ws_image {
  const uint8_t* pixels;
  int32_t width, height;
  int64_t row_bytes; /* From one row to the next; 0 if there is no gap. */
  ws_pixel_format format;
} ws_image;

/* JPEG, PNG, BMP, GIF or PNM to RGB, upright by EXIF, with transparency laid over white. */
WS_API ws_status ws_image_load(const char* path, ws_image** image);
WS_API ws_status ws_image_decode(const void* bytes, size_t size, ws_image** image);
/* Only for the results of those two. */
WS_API void ws_image_free(ws_image* image);

/* ---- Model files ---- */

typedef struct ws_convert_options {
  size_t struct_size;
  int32_t max_side; /* Larger photos are shrunk to this before the network. Default 1024. */
} ws_convert_options;

/* safetensors weights of torchvision, timm or transformers to a .wsm file. `net` is resnet18, resnet34, resnet50,
 * resnet101 or vgg16. */
WS_API ws_status ws_convert_weights(const char* source_path, const char* net, const ws_convert_options* options,
                                    const char* model_path);

/* Checks a .wsm file and describes it as a JSON object, without loading it. Free the text with ws_text_free. */
WS_API ws_status ws_model_inspect(const char* path, char** json);
WS_API void ws_text_free(char* text);

/* ---- Models ---- */

typedef struct ws_model ws_model;

typedef enum ws_precision {
  WS_PRECISION_AUTO = 0, /* f32 on the CPU, f16 on a GPU. */
  WS_PRECISION_F32 = 1,
  WS_PRECISION_F16 = 2,
  WS_PRECISION_BF16 = 3
} ws_precision;

/* Gets the few things worth knowing that are not errors: a GPU passed over, a rerun in f32. It is called on the thread
 * that made the call. */
typedef void (*ws_log_function)(void* user, const char* message);

typedef struct ws_model_options {
  size_t struct_size;
  const char* device;
  ws_precision precision;
  int32_t threads; /* For each call on the CPU. Default: all cores. */
  ws_log_function log;
  void* log_user;
  int32_t use_cudnn; /* Not 0: dense layers use cuDNN 9, if it is installed, at sizes where it measures faster. */
} ws_model_options;

WS_API ws_status ws_model_load(const char* path, const ws_model_options* options, ws_model** model);
/* The bytes are copied. */
WS_API ws_status ws_model_load_memory(const void* bytes, size_t size, const ws_model_options* options,
                                      ws_model** model);
WS_API void ws_model_free(ws_model* model);

/* Its pointers live as long as the model. */
typedef struct ws_model_info {
  const char* device; /* "cpu" or "cuda:N". */
  ws_precision precision;
  size_t input_count, output_count;
  const char* const* input_names;
  const char* const* output_names;
} ws_model_info;

WS_API ws_status ws_model_get_info(const ws_model* model, const ws_model_info** info);

/* ---- Contexts ---- */

typedef struct ws_context ws_context;

typedef enum ws_task {
  WS_TASK_RUN = 0,     /* Tensors to tensors: ws_run. */
  WS_TASK_DESCRIBE = 1 /* Photos to descriptors: ws_describe, and the index calls. */
} ws_task;

typedef struct ws_context_options {
  size_t struct_size;
  ws_task task;
  int32_t profile;           /* Time each layer of a blocking call, and mark it with an NVTX range. */
  size_t memory_limit_bytes; /* On what the context allocates for runs. Default: none. */
  /* For WS_TASK_RUN: the values to return, in place of the model's outputs. ws_model_inspect lists them all. */
  const char* const* outputs;
  size_t output_count;
} ws_context_options;

WS_API ws_status ws_context_create(const ws_model* model, const ws_context_options* options, ws_context** context);
WS_API void ws_context_free(ws_context* context);

/* Blocking calls grow the context's memory as they need. To enqueue, or to own that memory, prepare the context for its
 * largest inputs: their shapes, or for WS_TASK_DESCRIBE the one shape [height, width]. Every input up to that size then
 * runs in the same memory, and a larger one may be refused. `memory` is on the model's device, aligned to 256 bytes
 * and as large as ws_context_memory_bytes says; if it is null, the context allocates it. */
WS_API ws_status ws_context_memory_bytes(const ws_context* context, const ws_shape* largest, size_t count,
                                         size_t* bytes);
WS_API ws_status ws_context_prepare(ws_context* context, const ws_shape* largest, size_t count, void* memory,
                                    size_t bytes);

typedef struct ws_layer_time {
  const char* name;
  const char* op;
  double milliseconds;
} ws_layer_time;

/* Of the last blocking call, and valid until the next. */
WS_API ws_status ws_context_layer_times(ws_context* context, const ws_layer_time** times, size_t* count);

/* ---- Tensors to tensors: in the model's order, in its source's layout (NCHW), floats in any type ---- */

/* Sets each output's shape, and its dtype to WS_F32 or WS_I64. Only the inputs' shapes are read. */
WS_API ws_status ws_measure_outputs(const ws_context* context, const ws_tensor* inputs, size_t input_count,
                                    ws_tensor* outputs, size_t output_count);
WS_API ws_status ws_run(ws_context* context, const ws_tensor* inputs, size_t input_count, const ws_tensor* outputs,
                        size_t output_count);
WS_API ws_status ws_run_enqueue(ws_context* context, const ws_tensor* inputs, size_t input_count,
                                const ws_tensor* outputs, size_t output_count, void* stream, int32_t* overflow);

/* ---- Photos to CroW descriptors, of unit length and not whitened ---- */

WS_API ws_status ws_descriptor_size(const ws_context* context, size_t* size);
WS_API ws_status ws_describe(ws_context* context, const ws_image* image, float* descriptor, size_t size);
WS_API ws_status ws_describe_enqueue(ws_context* context, const ws_image* image, float* descriptor, size_t size,
                                     void* stream, int32_t* overflow);

/* ---- Building an index ---- */

typedef struct ws_index_builder ws_index_builder;

/* The first this many images fit the index's whitening, so in a larger collection they should be a fair sample. */
#define WS_INDEX_FIT_IMAGES 16384

/* `folder` is new, empty, or holds an index, which stays as it is until the commit. `context` tells the model. */
WS_API ws_status ws_index_builder_create(const char* folder, const ws_context* context, ws_index_builder** builder);
/* `descriptor` is from ws_describe with that model. `id` is the host's own and unique; `name` may be null. */
WS_API ws_status ws_index_builder_add(ws_index_builder* builder, uint64_t id, const char* name, const float* descriptor,
                                      size_t size);
WS_API ws_status ws_index_builder_commit(ws_index_builder* builder);
WS_API void ws_index_builder_free(ws_index_builder* builder);

/* ---- Searching ---- */

typedef struct ws_index ws_index;

typedef struct ws_index_options {
  size_t struct_size;
  const char* device; /* A GPU gets a copy of the whole index. */
  int32_t threads;
} ws_index_options;

WS_API ws_status ws_index_open(const char* folder, const ws_index_options* options, ws_index** index);
WS_API void ws_index_free(ws_index* index);

/* Its pointers live as long as the index. */
typedef struct ws_index_info {
  const char* model_path; /* Where the model was at the build; empty if it was loaded from memory. */
  size_t images, dimensions;
} ws_index_info;

WS_API ws_status ws_index_get_info(const ws_index* index, const ws_index_info** info);

typedef enum ws_expansion {
  WS_EXPAND_NONE = 0,
  WS_EXPAND_GLOBAL = 1 /* Add the best hits to the query, and search again. */
} ws_expansion;

typedef struct ws_search_options {
  size_t struct_size;
  ws_expansion expansion;
  const float* box; /* x1, y1, x2, y2 in pixels: search for this part of the image. Default: all of it. */
} ws_search_options;

typedef struct ws_hit {
  uint64_t id;
  const char* name; /* Lives as long as the index. */
  float score;      /* A cosine: 1 for the same image. */
} ws_hit;

/* Gives the best `capacity` images, best first, or all if there are fewer. The context's model must be the index's. */
WS_API ws_status ws_index_search(const ws_index* index, ws_context* context, const ws_image* image,
                                 const ws_search_options* options, ws_hit* hits, size_t capacity, size_t* count);

/* ---- Single operators, on channels-last tensors: [batch, height, width, channels] ---- */

typedef struct ws_device ws_device;

/* `threads` is for each call on the CPU; 0 means all cores. */
WS_API ws_status ws_device_open(const char* name, int32_t threads, ws_device** device);
WS_API void ws_device_free(ws_device* device);

/* Where an operator's enqueue call runs, and what it may use. `overflow` is only ever set, so clear it first. */
typedef struct ws_queue {
  const ws_device* device;
  void* stream;
  void* scratch; /* Aligned to 64 bytes. */
  size_t scratch_bytes;
  int32_t* overflow;
} ws_queue;

/* Between [batch, channels, ...] and [batch, ..., channels], from any float type to any other. */
WS_API ws_status ws_to_channels_last_enqueue(const ws_tensor* input, const ws_tensor* output, const ws_queue* queue);
WS_API ws_status ws_to_channels_first_enqueue(const ws_tensor* input, const ws_tensor* output, const ws_queue* queue);

/* ---- Sum-pooling and CroW weighting: features to f32 [batch, channels] ---- */

typedef enum ws_crow_weights {
  WS_CROW_BOTH = 0,
  WS_CROW_SPATIAL = 1,
  WS_CROW_CHANNEL = 2,
  WS_CROW_NONE = 3
} ws_crow_weights;

WS_API ws_status ws_crow_scratch_bytes(const ws_device* device, const ws_shape* features, size_t* bytes);
/* WS_CROW_NONE is plain sum-pooling. */
WS_API ws_status ws_crow_enqueue(ws_crow_weights weights, const ws_tensor* features, const ws_tensor* output,
                                 const ws_queue* queue);

/* ---- Convolution with packed weights ---- */

typedef struct ws_filter ws_filter;

typedef enum ws_activation { WS_IDENTITY = 0, WS_RELU = 1, WS_RELU6 = 2, WS_SIGMOID = 3 } ws_activation;

typedef struct ws_filter_options {
  size_t struct_size;
  ws_dtype dtype;                   /* Of the inputs and outputs. */
  int32_t strides[2], dilations[2]; /* Down, then across. Default 1. */
  int32_t pads[4];                  /* Top, left, bottom, right. */
  int32_t groups;                   /* Default 1. */
  ws_activation activation;
  int32_t deformable;
} ws_filter_options;

/* Packs f32 host weights [out, in / groups, height, width] and a bias [out], which may be null, for any input size. */
WS_API ws_status ws_filter_create(const ws_device* device, const ws_tensor* weight, const ws_tensor* bias,
                                  const ws_filter_options* options, ws_filter** filter);
WS_API void ws_filter_free(ws_filter* filter);
/* The output's shape, and the scratch that a call needs. */
WS_API ws_status ws_filter_measure(const ws_device* device, const ws_filter* filter, const ws_shape* input,
                                   ws_shape* output, size_t* scratch_bytes);

/* output = activation(convolution + bias + residual). `residual` may be null, or the output itself. */
WS_API ws_status ws_conv_enqueue(const ws_filter* filter, const ws_tensor* input, const ws_tensor* residual,
                                 const ws_tensor* output, const ws_queue* queue);
/* `offsets` has (dy, dx) in input pixels for each offset group and tap; `mask`, which may be null, has one factor for
 * each. Both are f32, or both of the input's type. Samples are bilinear, with zeros outside, as in torchvision. */
WS_API ws_status ws_deform_conv_enqueue(const ws_filter* filter, const ws_tensor* input, const ws_tensor* offsets,
                                        const ws_tensor* mask, const ws_tensor* residual, const ws_tensor* output,
                                        const ws_queue* queue);

#ifdef __cplusplus
}
#endif

#endif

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

/* JPEG, PNG, BMP or GIF to RGB, upright by EXIF, with transparency laid over white. */
WS_API ws_status ws_image_load(const char* path, ws_image** image);
WS_API ws_status ws_image_decode(const void* bytes, size_t size, ws_image** image);
/* Only for the results of those two. */
WS_API void ws_image_free(ws_image* image);

/* ---- Model files ---- */

typedef struct ws_convert_options {
  size_t struct_size;
  int32_t max_side;  /* Larger photos are shrunk to this, 1024 by default. FOTS reads them in tiles of it, 2048. */
  int64_t store_f16; /* Not 0: weights are rounded to f16, which halves the file. It still runs in any precision. */
} ws_convert_options;

/* safetensors weights of torchvision, timm or transformers to a .wsm file. `net` is resnet18, resnet34, resnet50,
 * resnet101 or vgg16; or fots, rfcn, faster-rcnn or deeplab, for the weights that tools/train writes. */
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
  size_t label_count;
  const char* const* labels; /* The names of its classes, or its alphabet, in UTF-8. */
  int32_t sizes_vary;        /* Not 0: some sizes depend on the data, so the model needs ws_run_varying. */
} ws_model_info;

WS_API ws_status ws_model_get_info(const ws_model* model, const ws_model_info** info);

/* ---- Contexts ---- */

typedef struct ws_context ws_context;

typedef enum ws_task {
  WS_TASK_RUN = 0,      /* Tensors to tensors: ws_run. */
  WS_TASK_DESCRIBE = 1, /* Photos to descriptors: ws_describe, and the index calls. */
  WS_TASK_SPOT = 2,     /* Photos to words: ws_spot. */
  WS_TASK_DETECT = 3,   /* Photos to objects: ws_detect. */
  WS_TASK_SEGMENT = 4   /* Photos to a class for each pixel: ws_segment. */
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
 * largest inputs: their shapes, or for photos the one shape [height, width], or [count, height, width] for batches.
 * Every input up to that size then runs in the same memory, and a larger one may be refused, as may ws_spot's enlarged
 * windows. `memory` is on the model's device, aligned to 256 bytes and as large as ws_context_memory_bytes says; if it
 * is null, the context allocates it. */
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

/* Sets each output's shape, and its dtype to WS_F32, WS_U8 or WS_I64. Only the inputs' shapes are read. Where a size
 * depends on the data, as after NonMaxSuppression, this gives the largest that it can be. */
WS_API ws_status ws_measure_outputs(const ws_context* context, const ws_tensor* inputs, size_t input_count,
                                    ws_tensor* outputs, size_t output_count);
WS_API ws_status ws_run(ws_context* context, const ws_tensor* inputs, size_t input_count, const ws_tensor* outputs,
                        size_t output_count);
/* As ws_run, and the only call that takes a model whose sizes depend on the data. It fills in the outputs, whose memory
 * is the context's and is valid until this is next called. */
WS_API ws_status ws_run_varying(ws_context* context, const ws_tensor* inputs, size_t input_count, ws_tensor* outputs,
                                size_t output_count);
WS_API ws_status ws_run_enqueue(ws_context* context, const ws_tensor* inputs, size_t input_count,
                                const ws_tensor* outputs, size_t output_count, void* stream, int32_t* overflow);

/* ---- Photos to CroW descriptors, of unit length and not whitened ---- */

WS_API ws_status ws_descriptor_size(const ws_context* context, size_t* size);
WS_API ws_status ws_describe(ws_context* context, const ws_image* image, float* descriptor, size_t size);
WS_API ws_status ws_describe_enqueue(ws_context* context, const ws_image* image, float* descriptor, size_t size,
                                     void* stream, int32_t* overflow);

/* ---- Photos to words, with a FOTS model ---- */

/* The words that a photo may hold. Case is ignored. It is immutable, and serves every model with that alphabet. A word
 * with a character outside the alphabet is left out, and the model's log is told how many were. */
typedef struct ws_lexicon ws_lexicon;

WS_API ws_status ws_lexicon_create(const ws_model* model, const char* const* words, size_t count, ws_lexicon** lexicon);
/* A UTF-8 file with spaces or line ends between its words. */
WS_API ws_status ws_lexicon_load(const ws_model* model, const char* path, ws_lexicon** lexicon);
WS_API void ws_lexicon_free(ws_lexicon* lexicon);

typedef struct ws_spot_options {
  size_t struct_size;
  const ws_lexicon* lexicon; /* A reading becomes the likeliest of its words, unless none comes close. */
  const float* scales;       /* Read at just these, each from 1/64 to 8. Default: whatever the text needs. */
  size_t scale_count;
  float min_score;      /* Readings under it are counted and left out. Default 0.5; negative keeps them all. */
  float text_threshold; /* How sure the detector must be that a place is text. Default 0.9. */
} ws_spot_options;

typedef struct ws_word {
  const char* text;   /* UTF-8. */
  float score;        /* The probability of the text, as a geometric mean over its characters. */
  float quad[8];      /* x1, y1, ..., x4, y4 in pixels: clockwise from the start of the text's top edge. */
  int32_t line;       /* From 0. */
  int32_t in_lexicon; /* Not 0: the text is spelled as in the lexicon. */
} ws_word;

typedef struct ws_words {
  const ws_word* words; /* In reading order. */
  size_t count;
  size_t unsure; /* The readings under min_score. */
} ws_words;

/* Reads every word of an image of any size, in tiles if it is large. */
WS_API ws_status ws_spot(ws_context* context, const ws_image* image, const ws_spot_options* options, ws_words** words);
WS_API void ws_words_free(ws_words* words);

#define WS_SPOT_WORDS 256
#define WS_SPOT_LABELS 256

/* In the device's memory, with a row for each of WS_SPOT_WORDS words. */
typedef struct ws_spot_results {
  float* boxes;             /* 6 a row: the centre's x and y, width, height, clockwise radians, the detector's score. */
  int64_t* labels;          /* WS_SPOT_LABELS a row. Label i is the model's labels[i - 1]. */
  int64_t* lengths;         /* How many labels a row has. */
  float* log_probabilities; /* Of those labels. */
  /* Just 3: the rows filled, the words found, and the places of text passed over. Unless the first two are equal and
   * the last is 0, the image has more text than one pass holds, and needs ws_spot. */
  int64_t* counts;
} ws_spot_results;

/* One pass at the image's own size, without tiles, other scales, a lexicon or a least score. The strongest detection
 * comes first. A `text_threshold` of 0 is the default. */
WS_API ws_status ws_spot_enqueue(ws_context* context, const ws_image* image, float text_threshold,
                                 const ws_spot_results* results, void* stream, int32_t* overflow);

/* ---- Photos to objects, or to a class for each pixel ----
 *
 * A photo is scaled to the size that the model was trained for, and its results are in its own pixels. They do not
 * depend on the rest of the batch. A blocking call takes photos of any sizes; those of an enqueue call must have the
 * same proportions. */

typedef struct ws_detect_options {
  size_t struct_size;
  double min_score; /* Only objects that score above it. Default 0.5; negative keeps them all. */
} ws_detect_options;

typedef struct ws_object {
  int32_t image; /* Its place in the batch. */
  int32_t label; /* Its class is the model's labels[label]. */
  float score;
  float box[4]; /* x1, y1, x2, y2: from 0 to the image's width and height. */
} ws_object;

typedef struct ws_objects {
  const ws_object* objects; /* By image, and then best first. */
  size_t count;
} ws_objects;

WS_API ws_status ws_detect(ws_context* context, const ws_image* images, size_t count, const ws_detect_options* options,
                           ws_objects** objects);
WS_API void ws_objects_free(ws_objects* objects);
/* The most objects that the model gives for one image. */
WS_API ws_status ws_detect_capacity(const ws_context* context, size_t* capacity);

/* In the device's memory, with `capacity` rows for each image: its objects, best first, and then zeros. */
typedef struct ws_detect_results {
  float* boxes; /* 4 a row. */
  float* scores;
  int64_t* labels;
  int64_t* counts; /* One for each image. */
} ws_detect_results;

WS_API ws_status ws_detect_enqueue(ws_context* context, const ws_image* images, size_t count,
                                   const ws_detect_options* options, const ws_detect_results* results, void* stream,
                                   int32_t* overflow);

/* labels[i] gets a byte for each pixel of images[i], with no gaps: its class among the model's labels. The array itself
 * is in host memory, as that of the images is. */
WS_API ws_status ws_segment(ws_context* context, const ws_image* images, size_t count, uint8_t* const* labels);
WS_API ws_status ws_segment_enqueue(ws_context* context, const ws_image* images, size_t count, uint8_t* const* labels,
                                    void* stream, int32_t* overflow);

/* What a deformable R-FCN, Faster R-CNN or DeepLab has learned, as a JSON object: how long its offsets are, where its
 * layers sample for `point` (x, y) in one group of their channels, and where it moves the bins of `box`, which may be
 * null. It blocks. Free the text with ws_text_free. */
WS_API ws_status ws_trace_offsets(const ws_model* model, const ws_image* image, const float* point, const float* box,
                                  int32_t offset_group, char** json);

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
  int32_t overflow_to_infinity; /* In place of the flag, as loss scaling in training expects. */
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

/* ---- Deformable convolution for training ----
 * The weight [out, in / groups, height, width] and the bias [out] lie on the device, as f32 or in the input's type, and
 * are packed into scratch on every call. Offsets and mask are as for ws_deform_conv_enqueue. */

typedef struct ws_deform_conv_options {
  size_t struct_size;
  int32_t strides[2], dilations[2]; /* Down, then across. Default 1. */
  int32_t pads[4];                  /* Top, left, bottom, right. */
  int32_t groups;                   /* Default 1. */
} ws_deform_conv_options;

/* `mask` and `bias` may be null. The backward pass does not read the bias, and the size queries read no data. */
typedef struct ws_deform_conv_tensors {
  const ws_tensor *input, *offsets, *mask, *weight, *bias;
} ws_deform_conv_tensors;

WS_API ws_status ws_deform_conv_forward_scratch_bytes(const ws_device* device, const ws_deform_conv_tensors* inputs,
                                                      const ws_deform_conv_options* options, size_t* bytes);
WS_API ws_status ws_deform_conv_forward_enqueue(const ws_deform_conv_tensors* inputs,
                                                const ws_deform_conv_options* options, const ws_tensor* output,
                                                const ws_queue* queue);

/* Each of `gradients` may be null; the others are overwritten, and repeat bit for bit. They are shaped and typed as
 * their tensors, except that those of weight and bias may each be f32 or of the input's type. */
WS_API ws_status ws_deform_conv_backward_scratch_bytes(const ws_device* device, const ws_deform_conv_tensors* inputs,
                                                       const ws_deform_conv_options* options, size_t* bytes);
WS_API ws_status ws_deform_conv_backward_enqueue(const ws_deform_conv_tensors* inputs,
                                                 const ws_deform_conv_options* options,
                                                 const ws_tensor* output_gradient,
                                                 const ws_deform_conv_tensors* gradients, const ws_queue* queue);

/* ---- RoI operators ---- */

/* In the position-sensitive (PS) operators, result channel c of a bin in group g reads channel c * groups + g. */
typedef enum ws_roi_op {
  WS_ROI_ALIGN = 0,
  WS_ROI_ALIGN_MAX = 1,        /* mmcv's largest sample. Forward only. */
  WS_ROI_ALIGN_MAX_CORNER = 2, /* ONNX's largest weighted corner. Forward only. */
  WS_ROI_MAX_POOL = 3,         /* With torchvision's and ONNX Runtime's bins. */
  WS_ROI_MAX_POOL_MMCV = 4,
  WS_ROI_PS_POOL = 5, /* With R-FCN's bins. */
  WS_ROI_PS_POOL_TORCHVISION = 6,
  WS_ROI_PS_ALIGN = 7,
  WS_ROI_DEFORM_POOL = 8,    /* mmcv's. */
  WS_ROI_DEFORM_PS_POOL = 9, /* Dai et al.'s; with a group_size of 1, their plain deformable RoI pooling. */
  WS_ROI_ALIGN_ROTATED = 10,
  WS_ROI_ROTATE = 11 /* FOTS's RoIRotate: keeps each box's aspect ratio, and pads with zeros to `width`. */
} ws_roi_op;

typedef enum ws_layout {
  WS_CHANNELS_LAST = 0, /* [batch, height, width, channels] */
  WS_CHANNELS_FIRST = 1 /* [batch, channels, height, width] */
} ws_layout;

typedef struct ws_roi_options {
  size_t struct_size;
  ws_roi_op op;
  int32_t height, width;  /* Of the result, in bins. Default 1. */
  float spatial_scale;    /* Feature pixels to a unit of the RoIs. Default 1. */
  int32_t sampling_ratio; /* Samples along a bin's side. Default: its length, rounded up; 1 in WS_ROI_DEFORM_PS_POOL. */
  int32_t unaligned;      /* For WS_ROI_ALIGN*: no half-pixel shift, as in torchvision's default and ONNX opset 10. */
  int32_t group_size;     /* Groups along each side of a PS operator. Default: one for each bin. */
  float offset_scale;     /* An offset of 1 moves a bin by this much of the RoI's size. Default 0.1. */
  int32_t clockwise;      /* Positive angles turn a box clockwise on the screen. */
  int32_t deterministic;  /* Feature gradients repeat bit for bit on a GPU too, as all else does anyway. */
  ws_layout feature_layout, result_layout, offset_layout; /* Gradients lie as their tensors do. */
} ws_roi_options;

/* The result's shape, and the scratch of each pass; any of the three may be null. Reads no data of `features`. */
WS_API ws_status ws_roi_measure(const ws_device* device, const ws_roi_options* options, const ws_tensor* features,
                                int64_t roi_count, ws_shape* result, size_t* scratch_bytes,
                                size_t* backward_scratch_bytes);

/* `rois` is f32 [K, 5] of (image, x1, y1, x2, y2), or for the last two operators [K, 6] of (image, cx, cy, w, h, angle
 * in radians). A RoI that is not finite, or whose image is negative, gives zeros. An image beyond the batch is an error
 * on the CPU, and gives zeros on a GPU.
 * `offsets` may be null. It is f32 [K, parts down, parts across, 2 * classes], with (dx, dy) for each class; the bins
 * are dealt evenly to the parts, and the result's channels to the classes.
 * `widths` may be null. It is i64 [K], and gets the number of columns that each RoI fills. */
WS_API ws_status ws_roi_enqueue(const ws_roi_options* options, const ws_tensor* features, const ws_tensor* rois,
                                const ws_tensor* offsets, const ws_tensor* result, const ws_tensor* widths,
                                const ws_queue* queue);
/* Overwrites the two gradients, of which either may be null. Only max pooling and `offset_gradient` read the features;
 * otherwise their data may be null. */
WS_API ws_status ws_roi_backward_enqueue(const ws_roi_options* options, const ws_tensor* features,
                                         const ws_tensor* rois, const ws_tensor* offsets,
                                         const ws_tensor* result_gradient, const ws_tensor* feature_gradient,
                                         const ws_tensor* offset_gradient, const ws_queue* queue);

/* ---- Non-maximum suppression. Coordinates and scores are of any float type ---- */

typedef enum ws_box_form {
  WS_BOX_CORNERS = 0,           /* x1, y1, x2, y2. Swapped corners leave no area. */
  WS_BOX_INCLUSIVE_CORNERS = 1, /* The same, with sides of x2 + 1 - x1. */
  WS_BOX_UNORDERED_CORNERS = 2, /* Any two opposite corners, as in ONNX. */
  WS_BOX_ROTATED = 3,           /* Centre x and y, width, height, and radians counter-clockwise on the screen. */
  WS_BOX_ROTATED_CLOCKWISE = 4,
  WS_BOX_QUADRILATERAL = 5 /* x1, y1, ..., x4, y4, in either winding. */
} ws_box_form;

typedef struct ws_nms_options {
  size_t struct_size;
  ws_box_form form;
  int32_t filter_scores; /* Only scores above score_threshold take part. */
  float score_threshold;
} ws_nms_options;

WS_API ws_status ws_nms_scratch_bytes(const ws_device* device, int64_t boxes, const ws_nms_options* options,
                                      size_t* bytes);
/* Visits boxes [n, 4, 5 or 8] by falling score (lower index first, NaN last), and keeps each unless its IoU with a kept
 * box of its class is above the threshold. `classes` is i64 [n] or null. `kept`, i64 [capacity], gets the best indices
 * and then -1; `count`, i64 [1], gets their number. A box without a finite area, or whose edges cross, overlaps
 * nothing. */
WS_API ws_status ws_nms_enqueue(const ws_tensor* boxes, const ws_tensor* scores, const ws_tensor* classes,
                                float iou_threshold, const ws_nms_options* options, const ws_tensor* kept,
                                const ws_tensor* count, const ws_queue* queue);

typedef struct ws_locality_nms_options {
  size_t struct_size;
  float score_threshold; /* At least 0. Rows whose score is not above it, or not finite, are passed over. */
} ws_locality_nms_options;

WS_API ws_status ws_locality_nms_scratch_bytes(const ws_device* device, int64_t quads, size_t* bytes);
/* EAST's locality-aware NMS. Consecutive rows of quads [n, 8] that overlap are merged into their mean, weighted by
 * score, with the sum of their scores; then those go through NMS. The best fill f32 `kept_quads` [capacity, 8] and
 * `kept_scores` [capacity], followed by zeros. */
WS_API ws_status ws_locality_nms_enqueue(const ws_tensor* quads, const ws_tensor* scores, float iou_threshold,
                                         const ws_locality_nms_options* options, const ws_tensor* kept_quads,
                                         const ws_tensor* kept_scores, const ws_tensor* count, const ws_queue* queue);

/* ---- CTC. `scores` are of any float type; `input_lengths` is i64 [batch], or null for all frames ----
 *
 * A bad label or length is an error on the CPU. On a GPU, that sample gets a loss of NaN and a gradient of zeros, or no
 * labels and a log-probability of NaN. */

typedef enum ws_ctc_scores { WS_CTC_LOG_PROBABILITIES = 0, WS_CTC_LOGITS = 1 } ws_ctc_scores;

typedef enum ws_ctc_layout {
  WS_CTC_FRAMES_FIRST = 0, /* [frames, batch, classes] */
  WS_CTC_BATCH_FIRST = 1   /* [batch, frames, classes] */
} ws_ctc_layout;

typedef enum ws_ctc_reduction {
  WS_CTC_NO_REDUCTION = 0,
  WS_CTC_SUM = 1,
  WS_CTC_MEAN = 2 /* Of each loss over its number of labels, or over 1 if it has none. */
} ws_ctc_reduction;

typedef struct ws_ctc_options {
  size_t struct_size;
  ws_ctc_scores scores;
  ws_ctc_layout layout;
  int32_t blank;
  ws_ctc_reduction reduction;
  int32_t zero_infinity; /* A sample without a path has a loss of 0, not +inf. Its gradient is zero either way. */
} ws_ctc_options;

/* Columns that the occupancy has besides one for each label. */
#define WS_CTC_OCCUPANCY_EXTRA 3

/* `labels` is i64 [batch, width], or [total] with one sample's after another's; `label_lengths` is i64 [batch], and
 * none is above `longest`. `losses` is f32 [batch], or of rank 0 if reduced. `occupancy` is null, or what the gradient
 * needs: f32 [batch, frames, longest + WS_CTC_OCCUPANCY_EXTRA]. */
WS_API ws_status ws_ctc_loss_scratch_bytes(const ws_device* device, const ws_shape* scores, int64_t longest,
                                           const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_loss_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, const ws_tensor* labels,
                                     const ws_tensor* label_lengths, int64_t longest, const ws_ctc_options* options,
                                     const ws_tensor* losses, const ws_tensor* occupancy, const ws_queue* queue);

/* The gradient of the sum of weights * losses, like `scores`, after ws_ctc_loss_enqueue on the same arguments.
 * `weights` is like `losses`, or null for ones. It repeats bit for bit. */
WS_API ws_status ws_ctc_gradient_scratch_bytes(const ws_device* device, const ws_shape* scores,
                                               const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_gradient_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths,
                                         const ws_tensor* labels, const ws_tensor* label_lengths, int64_t longest,
                                         const ws_ctc_options* options, const ws_tensor* occupancy,
                                         const ws_tensor* weights, const ws_tensor* gradient, const ws_queue* queue);

/* The best path, collapsed: i64 `labels` [batch, frames], padded with -1, and i64 `lengths` and f32
 * `log_probabilities` [batch]. */
WS_API ws_status ws_ctc_greedy_scratch_bytes(const ws_device* device, const ws_shape* scores,
                                             const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_greedy_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths,
                                       const ws_ctc_options* options, const ws_tensor* labels, const ws_tensor* lengths,
                                       const ws_tensor* log_probabilities, const ws_queue* queue);

/* Prefix beam search: the same results for the `best` labellings, as [batch, best, frames] and [batch, best], with
 * best <= width. Missing ones are empty, with -inf. */
WS_API ws_status ws_ctc_beam_scratch_bytes(const ws_device* device, const ws_shape* scores, int32_t width,
                                           const ws_ctc_options* options, size_t* bytes);
WS_API ws_status ws_ctc_beam_enqueue(const ws_tensor* scores, const ws_tensor* input_lengths, int32_t width,
                                     const ws_ctc_options* options, const ws_tensor* labels, const ws_tensor* lengths,
                                     const ws_tensor* log_probabilities, const ws_queue* queue);

#ifdef __cplusplus
}
#endif

#endif

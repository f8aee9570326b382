#include "nets/retrieval/index.h"

#include "api/handles.h"
#include "nets/retrieval/describe.h"
#include "nets/retrieval/index_builder.h"
#include "nets/retrieval/whitening_fit.h"

using namespace ws;
using namespace ws::api;

static_assert(WS_INDEX_FIT_IMAGES == kMostFitImages);

struct ws_index_builder {
  IndexBuilder builder;
};

struct ws_index {
  Index index;
  ws_index_info info;
};

ws_status ws_index_builder_create(const char* folder, const ws_context* context, ws_index_builder** builder) {
  return create(builder, [&] {
    const Model& model = context_for(WS_TASK_DESCRIBE, context).context.model();
    const IndexedModel indexed{model.file().checksum, context->model_path,
                               static_cast<int64_t>(context->descriptor_size)};
    return new ws_index_builder{
        IndexBuilder(text(folder, "folder"), indexed, model.device().is_cuda() ? 0 : model.device().workers)};
  });
}

ws_status ws_index_builder_add(ws_index_builder* builder, uint64_t id, const char* name, const float* descriptor,
                               size_t size) {
  return guarded(
      [&] { deref(builder, "builder").builder.add(id, name ? name : "", array(descriptor, size, "descriptor")); });
}

ws_status ws_index_builder_commit(ws_index_builder* builder) {
  return guarded([&] { deref(builder, "builder").builder.commit(); });
}

void ws_index_builder_free(ws_index_builder* builder) { delete builder; }

ws_status ws_index_open(const char* folder, const ws_index_options* given, ws_index** index) {
  return create(index, [&] {
    const ws_index_options options = read_options(given);
    const Device device = choose_device(options.device ? options.device : "auto", options.threads).device;
    auto* handle = new ws_index{Index(text(folder, "folder"), device)};
    const Manifest& manifest = handle->index.manifest();
    handle->info = {manifest.model_path.c_str(), static_cast<size_t>(manifest.images),
                    static_cast<size_t>(manifest.dimensions)};
    return handle;
  });
}

void ws_index_free(ws_index* index) { delete index; }

ws_status ws_index_get_info(const ws_index* index, const ws_index_info** info) {
  return create(info, [&] { return &deref(index, "index").info; });
}

ws_status ws_index_search(const ws_index* index, ws_context* context, const ws_image* image,
                          const ws_search_options* given, ws_hit* hits, size_t capacity, size_t* count) {
  return guarded([&] {
    deref(count, "count") = 0;
    const Manifest& manifest = deref(index, "index").index.manifest();
    const std::string& checksum = context_for(WS_TASK_DESCRIBE, context).context.model().file().checksum;
    require(checksum == manifest.model_checksum,
            "the index was built with another model: checksum {}, and this one has {}", manifest.model_checksum,
            checksum);
    const ws_search_options options = read_options(given);
    const auto expansion = enum_from<Expansion>(options.expansion, WS_EXPAND_GLOBAL, "expansion");
    const std::span<ws_hit> results = array(hits, std::min(capacity, index->info.images), "hits");
    std::vector<float> descriptor(context->descriptor_size);
    describe(context->context, options.box ? cropped(image_from(image), options.box) : image_from(image),
             descriptor.data());
    for (const Hit& hit : index->index.search(descriptor, std::ssize(results), expansion))
      results[(*count)++] = {hit.id, hit.name, hit.score};
  });
}

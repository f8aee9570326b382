/* Indexes some photos and searches them for the first one.
 *
 *   cc -std=c99 examples/search.c -Iapi -Lbuild/lib -lwarpsight -Wl,-rpath,build/lib -o search
 *   ./search MODEL.wsm INDEX PHOTO...
 */
#include <stdio.h>
#include <stdlib.h>
#include <warpsight.h>

static void check(ws_status status) {
  if (status == WS_OK) return;
  fprintf(stderr, "%s\n", ws_last_error());
  exit(1);
}

static void build_index(ws_context* context, const char* folder, char** photos, int count) {
  size_t size;
  check(ws_descriptor_size(context, &size));
  float* descriptor = malloc(size * sizeof *descriptor);

  ws_index_builder* builder;
  check(ws_index_builder_create(folder, context, &builder));
  for (int i = 0; i < count; ++i) {
    ws_image* image; /* Or point a ws_image at pixels of your own. */
    check(ws_image_load(photos[i], &image));
    check(ws_describe(context, image, descriptor, size));
    check(ws_index_builder_add(builder, (uint64_t)i, photos[i], descriptor, size));
    ws_image_free(image);
  }
  check(ws_index_builder_commit(builder));
  ws_index_builder_free(builder);
  free(descriptor);
}

static void search(ws_context* context, const char* folder, const char* photo) {
  ws_index* index;
  ws_image* query;
  check(ws_index_open(folder, NULL, &index));
  check(ws_image_load(photo, &query));

  ws_hit hits[5];
  size_t count;
  check(ws_index_search(index, context, query, NULL, hits, 5, &count));
  for (size_t i = 0; i < count; ++i) printf("%.3f %s\n", hits[i].score, hits[i].name);
  ws_image_free(query);
  ws_index_free(index);
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s MODEL.wsm INDEX PHOTO...\n", argv[0]);
    return 2;
  }
  ws_model* model;
  ws_context* context;
  const ws_context_options options = {.struct_size = sizeof options, .task = WS_TASK_DESCRIBE};
  check(ws_model_load(argv[1], NULL, &model));
  check(ws_context_create(model, &options, &context));

  build_index(context, argv[2], argv + 3, argc - 3);
  search(context, argv[2], argv[3]);

  ws_context_free(context);
  ws_model_free(model);
  return 0;
}

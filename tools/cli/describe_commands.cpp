// The commands that turn photos into descriptors: into a .npy file, or into an index.
#include <fmt/core.h>

#include <filesystem>
#include <unordered_set>

#include "runtime/file.h"
#include "tools/cli/npy.h"
#include "tools/cli/photos.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

std::vector<float> empty_descriptor(const ws_context* context) {
  size_t size = 0;
  check(ws_descriptor_size(context, &size));
  return std::vector<float>(size);
}

// Absolute, so that hits can be found from any folder; and each once, however often it was named.
std::vector<std::string> paths_to_index(const std::vector<std::string>& given) {
  std::vector<std::string> paths;
  std::unordered_set<std::string> seen;
  for (const std::filesystem::path path : find_photos(given)) {
    std::string absolute = std::filesystem::canonical(std::filesystem::absolute(path).parent_path()) / path.filename();
    if (seen.insert(absolute).second) paths.push_back(std::move(absolute));
  }
  // The first photos fit the whitening, so they are taken evenly from the whole collection.
  const size_t count = paths.size();
  for (size_t i = 0; count > WS_INDEX_FIT_IMAGES && i < WS_INDEX_FIT_IMAGES; ++i)
    std::swap(paths[i], paths[i * count / WS_INDEX_FIT_IMAGES]);
  return paths;
}

}  // namespace

int describe_command(const Arguments& arguments) {
  require_replaceable(arguments.output, "\x93NUMPY", "a .npy file");
  const std::vector<std::string> paths = find_photos(arguments.images);
  const auto context = describing_context(arguments.model, arguments);
  std::vector<float> descriptor = empty_descriptor(context.get());
  int64_t shape[2] = {0, std::ssize(descriptor)};
  AtomicFile file(arguments.output);
  file.write(npy_header(WS_F32, shape));
  const size_t skipped =
      for_each_photo(paths, "describing", arguments.threads, [&](size_t index, const ws_image& image) {
        check(ws_describe(context.get(), &image, descriptor.data(), descriptor.size()));
        file.write({reinterpret_cast<const char*>(descriptor.data()), sizeof(float) * descriptor.size()});
        Progress::hide();
        arguments.json ? print_json({{"image", paths[index]}, {"row", shape[0]}})
                       : fmt::print("{} {}\n", shape[0], printable(paths[index]));
        ++shape[0];
      });
  if (shape[0] == 0) return kFailure;
  file.write_at(0, npy_header(WS_F32, shape));
  file.commit();
  return skipped == 0 ? kSuccess : kFailure;  // A script that counts on one row for each photo must notice.
}

int index_build_command(const Arguments& arguments) {
  const std::vector<std::string> paths = paths_to_index(arguments.images);
  const auto context = describing_context(arguments.model, arguments);
  const auto builder = own(ws_index_builder_free, ws_index_builder_create, arguments.output.c_str(), context.get());
  std::vector<float> descriptor = empty_descriptor(context.get());
  const size_t skipped = for_each_photo(paths, "indexing", arguments.threads, [&](size_t index, const ws_image& image) {
    check(ws_describe(context.get(), &image, descriptor.data(), descriptor.size()));
    check(ws_index_builder_add(builder.get(), index, paths[index].c_str(), descriptor.data(), descriptor.size()));
  });
  check(ws_index_builder_commit(builder.get()));
  const size_t indexed = paths.size() - skipped;
  arguments.json ? print_json({{"index", arguments.output}, {"images", indexed}, {"skipped", skipped}})
                 : fmt::print("Indexed {} of {} photos in {}\n", indexed, paths.size(), printable(arguments.output));
  return kSuccess;
}

}  // namespace ws::cli

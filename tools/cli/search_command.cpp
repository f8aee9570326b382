#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <optional>

#include "kernels/core/error.h"
#include "tools/cli/photos.h"
#include "tools/cli/results_page.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

void print_hits(const std::string& query, std::span<const ws_hit> hits, bool json) {
  Progress::hide();
  if (json) {
    Json list = Json::array();
    for (const ws_hit& hit : hits) list.push_back({{"image", hit.name}, {"score", std::round(hit.score * 1e5) / 1e5}});
    return print_json({{"query", query}, {"hits", list}});
  }
  fmt::print("{}\n", printable(query));
  for (const ws_hit& hit : hits) fmt::print("  {:6.3f}  {}\n", hit.score, printable(hit.name));
}

std::string model_path_for(const ws_index_info& index, const Arguments& arguments) {
  if (!arguments.model.empty()) return arguments.model;
  std::error_code error;
  require(std::filesystem::exists(index.model_path, error),
          "the index's model is not at \"{}\"; say where it is with --model", index.model_path);
  return index.model_path;
}

}  // namespace

int search_command(const Arguments& arguments) {
  require_replaceable(arguments.html, "<html", "an HTML page");
  const std::vector<std::string> queries = find_photos(arguments.images);
  // Copying the index to a GPU takes longer than scanning it where it lies, so that is done only on request.
  const ws_index_options index_options{
      sizeof(index_options), arguments.device == "auto" ? "cpu" : arguments.device.c_str(), arguments.threads};
  const auto index = own(ws_index_free, ws_index_open, arguments.index.c_str(), &index_options);
  const ws_index_info* info = nullptr;
  check(ws_index_get_info(index.get(), &info));
  const auto context = describing_context(model_path_for(*info, arguments), arguments);

  std::optional<ResultsPage> page;
  if (!arguments.html.empty()) page.emplace(arguments.html, info->images);
  const ws_search_options options{sizeof(options), arguments.expansion,
                                  arguments.box.empty() ? nullptr : arguments.box.data()};
  std::vector<ws_hit> hits(std::min<size_t>(arguments.top, info->images));
  const size_t skipped =
      for_each_photo(queries, "searching", arguments.threads, [&](size_t query, const ws_image& image) {
        size_t count = 0;
        if (ws_index_search(index.get(), context.get(), &image, &options, hits.data(), hits.size(), &count) != WS_OK) {
          throw std::runtime_error(fmt::format("searching for {}: {}", queries[query], ws_last_error()));
        }
        print_hits(queries[query], {hits.data(), count}, arguments.json);
        if (page) page->add(queries[query], image, options.box, {hits.data(), count});
      });
  if (page && skipped < queries.size()) page->commit();
  return skipped == 0 ? kSuccess : kFailure;
}

}  // namespace ws::cli

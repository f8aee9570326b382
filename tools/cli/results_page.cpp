#include "tools/cli/results_page.h"

#include <fmt/core.h>

#include <filesystem>

#include "tools/cli/client.h"
#include "tools/cli/thumbnail.h"

namespace ws::cli {
namespace {

constexpr int kThumbnailSide = 200;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>warpsight search results</title>
<style>
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { margin: 24px }
section, .hits { display: flex; gap: 12px }
section { padding: 16px 0; border-top: 1px solid #8886 }
.hits { flex-wrap: wrap; padding-left: 12px; border-left: 3px solid #e8590c }
figure { margin: 0; width: 200px; flex: none }
figcaption { margin-top: 4px; overflow-wrap: anywhere }
.frame { height: 200px; display: grid; place-items: center; background: #8882 }
svg { background-size: 100% 100% }
rect { fill: none; stroke: #e8590c; stroke-width: 3px; vector-effect: non-scaling-stroke }
</style>
<h1>Search results</h1>
)";

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    result +=
        std::string_view("&<>\"'").find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("&#{};", int{c});
  }
  return result;
}

std::string figure(const std::string& picture, const std::string& label, const std::string& path) {
  return fmt::format(R"(<figure title="{}"><div class="frame">{}</div><figcaption><b>{}</b> {}</figcaption></figure>)"
                     "\n",
                     escaped(path), picture, label, escaped(std::filesystem::path(path).filename().string()));
}

}  // namespace

ResultsPage::ResultsPage(const std::string& path, size_t indexed_images) : file_(path) {
  file_.write(kHead);
  file_.write(
      fmt::format("<p>Each query, then the most similar of {} photos, with their scores.</p>\n", indexed_images));
}

std::string ResultsPage::define_picture(const ws_image& image, const float* box) {
  const Thumbnail thumbnail = make_thumbnail(image, kThumbnailSide);
  file_.write(fmt::format("<style>.p{} {{ background-image: url({}) }}</style>\n", ++pictures_, thumbnail.data_url));
  const std::string outline = box ? fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}"/>)", box[0], box[1],
                                                box[2] - box[0], box[3] - box[1])
                                  : "";
  return fmt::format(R"(<svg class="p{}" width="{}" height="{}" viewBox="0 0 {} {}">{}</svg>)", pictures_,
                     thumbnail.width, thumbnail.height, image.width, image.height, outline);
}

const std::string& ResultsPage::picture_of(const std::string& path) {
  std::string& markup = markup_by_path_[path];
  if (!markup.empty()) return markup;
  try {
    return markup = define_picture(*own(ws_image_free, ws_image_load, path.c_str()), nullptr);
  } catch (const Failure&) {
    return markup = "This photo can no longer be read.";
  }
}

void ResultsPage::add(const std::string& query, const ws_image& image, const float* box, std::span<const ws_hit> hits) {
  std::string row = "<section>\n" + figure(define_picture(image, box), "Query", query) + "<div class=\"hits\">\n";
  for (const ws_hit& hit : hits) row += figure(picture_of(hit.name), fmt::format("{:.3f}", hit.score), hit.name);
  file_.write(row + "</div>\n</section>\n");
}

void ResultsPage::commit() {
  file_.write("</html>\n");
  file_.commit();
}

}  // namespace ws::cli

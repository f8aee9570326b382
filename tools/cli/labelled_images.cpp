#include "tools/cli/labelled_images.h"

#include <strings.h>

#include <algorithm>
#include <set>

#include "runtime/file.h"
#include "runtime/unicode.h"
#include "tools/cli/photos.h"
#include "tools/cli/terminal.h"

namespace ws::cli {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail(ErrorCode::io, "cannot open the folder {}: {}", folder.string(), error.message());
  std::vector<fs::path> files;
  for (const fs::path& path : entries) {
    const bool matches = strcasecmp(path.extension().c_str(), std::string(extension).c_str()) == 0;
    if (matches && !path.filename().string().starts_with('.')) files.push_back(path);
  }
  require(!files.empty(), "{} has no {} files", folder.string(), extension);
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> read_split(const std::string& split, const fs::path& usual_folder) {
  std::error_code error;
  const std::string path = fs::is_regular_file(split, error) ? fs::path(split) : usual_folder / (split + ".txt");
  const SharedBytes file = map_file(path);
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  const auto add = [&](std::string_view name) {
    if (seen.insert(name).second) names.emplace_back(name);
  };
  concerning(path, [&] { for_each_line(file.text(), add); });
  require(!names.empty(), "{} names no images", path);
  return names;
}

LabelledImages::LabelledImages(std::vector<std::string> names, bool all_needed)
    : names_(std::move(names)), claimed_(names_.size()), all_needed_(all_needed) {
  for (size_t image = 0; image < names_.size(); ++image) by_stem_.emplace(fs::path(names_[image]).filename(), image);
}

// Folders matter only where several images have the same stem.
std::optional<size_t> LabelledImages::claim(const fs::path& path) {
  const auto [first, end] = by_stem_.equal_range(path.stem());
  const std::string whole = fs::path("/") / path.parent_path() / path.stem();
  std::optional<size_t> found;
  for (auto entry = first; entry != end; ++entry) {
    const std::string& name = names_[entry->second];
    const bool fits = std::next(first) == end || whole.ends_with(fmt::format("/{}", name));
    if (fits && (!found || name.size() > names_[*found].size())) found = entry->second;
  }
  unlabelled_ += !found;
  if (!found) return found;
  require(!is_claimed(*found), "both {} and {} could be the image {}", claimed_[*found], path.string(), names_[*found]);
  claimed_[*found] = path;
  return found;
}

size_t LabelledImages::claimed_count() const { return names_.size() - std::ranges::count(claimed_, ""); }

void LabelledImages::settle() const {
  const size_t scored = claimed_count(), missing = names_.size() - scored;
  if (missing > 0) {
    const std::string& example = names_[std::ranges::find(claimed_, "") - claimed_.begin()];
    require(!all_needed_ && scored > 0, "{} of the {} labelled images are missing, such as {}", missing, names_.size(),
            example);
    report(fmt::format("scoring {} images; there are labels for {}", scored, names_.size()));
  }
  if (unlabelled_ > 0 && !all_needed_) report(fmt::format("passing over {} images that have no labels", unlabelled_));
}

void LabelledImages::for_each_photo(const std::vector<std::string>& paths, int threads,
                                    const std::function<void(size_t, const ws_image&)>& visit) {
  std::vector<std::string> photos;
  std::vector<size_t> images;
  for (const std::string& path : find_photos(paths)) {
    const std::optional<size_t> image = claim(path);
    if (!image) continue;
    photos.push_back(path);
    images.push_back(*image);
  }
  settle();
  const size_t skipped = cli::for_each_photo(photos, "scoring", threads, [&](size_t index, const ws_image& pixels) {
    concerning(photos[index], [&] { visit(images[index], pixels); });
  });
  require(skipped == 0, "{} photos could not be read, so there is no score", skipped);
}

}  // namespace ws::cli

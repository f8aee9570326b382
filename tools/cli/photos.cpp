#include "tools/cli/photos.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <future>
#include <set>

#include "kernels/core/error.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

namespace fs = std::filesystem;

// Some of these cannot be decoded. They are listed so that such photos are reported, not passed over in silence.
bool is_photo_name(const fs::path& path) {
  static const std::set<std::string> kExtensions{".jpg", ".jpeg", ".jpe",  ".jfif", ".png",  ".bmp",  ".gif",  ".ppm",
                                                 ".pgm", ".pnm",  ".webp", ".tif",  ".tiff", ".heic", ".heif", ".avif"};
  std::string extension = path.extension();
  std::transform(extension.begin(), extension.end(), extension.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  return kExtensions.contains(extension);
}

void search_folder(const fs::path& folder, std::set<fs::path>& visited, std::vector<std::string>& found) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) return report(fmt::format("cannot search {}: {}", folder.string(), error.message()));
  if (!visited.insert(fs::canonical(folder)).second) return;  // Links can lead in circles.
  for (const fs::directory_entry& entry : std::set<fs::directory_entry>(entries, {})) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (entry.is_directory(error)) {
      search_folder(entry.path(), visited, found);
    } else if (is_photo_name(entry.path())) {
      found.push_back(entry.path());
    }
  }
}

}  // namespace

std::vector<std::string> find_photos(const std::vector<std::string>& paths) {
  std::vector<std::string> found;
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) fail(ErrorCode::io, "cannot open {}: {}", path, error.message());
    if (std::set<fs::path> visited; fs::is_directory(status)) {
      search_folder(path, visited, found);
    } else {
      found.push_back(path);
    }
  }
  if (found.empty()) fail(ErrorCode::io, "there are no photos in {}", paths.size() == 1 ? paths[0] : "those folders");
  return found;
}

size_t for_each_photo(const std::vector<std::string>& paths, const std::string& label, int threads,
                      const std::function<void(size_t, const ws_image&)>& visit) {
  const size_t ahead = std::clamp<size_t>(threads > 0 ? threads : std::thread::hardware_concurrency(), 1, 16);
  std::deque<std::future<Owned<ws_image>>> decoding;
  Progress progress(label, paths.size());
  size_t skipped = 0;
  for (size_t index = 0, started = 0; index < paths.size(); ++index, decoding.pop_front()) {
    for (; started < std::min(paths.size(), index + ahead + 1); ++started) {
      decoding.push_back(std::async(
          std::launch::async, [&path = paths[started]] { return own(ws_image_free, ws_image_load, path.c_str()); }));
    }
    progress.show(index);
    Owned<ws_image> image(nullptr, nullptr);
    try {
      image = decoding.front().get();
    } catch (const Failure& failure) {
      report(fmt::format("skipped: {}", failure.what()));
      ++skipped;
    }
    if (image) visit(index, *image);
  }
  return skipped;
}

}  // namespace ws::cli

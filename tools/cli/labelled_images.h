// Pairing a benchmark's label files with photos and with results.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "tools/cli/client.h"

namespace ws::cli {

// A folder's files of that extension in any case, in order of name, without hidden ones.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder, std::string_view extension);

// The names that --split lists: it is a text file, or the stem of one in `usual_folder`.
std::vector<std::string> read_split(const std::string& split, const std::filesystem::path& usual_folder);

// The images that have labels, each named by the end of its path, without the extension.
class LabelledImages {
 public:
  // With `all_needed`, as for a split, there is no score unless every one of them has a result.
  LabelledImages(std::vector<std::string> names, bool all_needed);

  // The image that a photo's path means, if any. A second path that means the same one is refused.
  std::optional<size_t> claim(const std::filesystem::path& path);
  // For the benchmarks' own result files, which leave out the images where nothing was found.
  void claim_all() { claimed_.assign(names_.size(), "a result"); }
  bool is_claimed(size_t image) const { return !claimed_[image].empty(); }
  size_t claimed_count() const;
  // Says what is left out.
  void settle() const;

  // Claims each photo that has labels, settles, and calls visit(image, its pixels).
  void for_each_photo(const std::vector<std::string>& paths, int threads,
                      const std::function<void(size_t, const ws_image&)>& visit);

 private:
  std::vector<std::string> names_, claimed_;
  std::multimap<std::string, size_t> by_stem_;
  bool all_needed_;
  size_t unlabelled_ = 0;
};

}  // namespace ws::cli

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "runtime/file.h"
#include "runtime/unicode.h"
#include "tools/cli/icdar.h"
#include "tools/cli/photos.h"
#include "tools/cli/spotter.h"
#include "tools/cli/terminal.h"

namespace ws::cli {
namespace {

namespace fs = std::filesystem;

using ByStem = std::map<std::string, std::vector<IcdarWord>>;

// A folder's PREFIXSTEM.txt and STEM.txt files.
ByStem read_folder(const std::string& folder, std::string_view prefix, bool needs_text) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) fail(ErrorCode::io, "cannot open the folder {}: {}", folder, error.message());
  ByStem files;
  for (const fs::path& path : entries) {
    const std::string name = path.stem();
    if (name.starts_with('.') || (path.extension() != ".txt" && path.extension() != ".TXT")) continue;
    const std::string stem = name.substr(name.starts_with(prefix) ? prefix.size() : 0);
    require(files.emplace(stem, read_icdar_file(path, needs_text)).second, "{} has two files for {}", folder, stem);
  }
  require(!files.empty(), "{} has no {}*.txt files", folder, prefix);
  return files;
}

std::vector<IcdarWord>& add_image(ByStem& results, const std::string& stem, const ByStem& truth) {
  require(truth.contains(stem), "there is no gt_{}.txt for the image {}", stem, stem);
  const auto [entry, is_new] = results.try_emplace(stem);
  require(is_new, "two images are named {}", stem);
  return entry->second;
}

ByStem spot_photos(const Arguments& arguments, const ByStem& truth) {
  const std::vector<std::string> paths = find_photos(arguments.images);
  ByStem results;
  for (const fs::path path : paths) add_image(results, path.stem(), truth);
  Spotter spotter(arguments);
  const size_t skipped = for_each_photo(paths, "reading", arguments.threads, [&](size_t index, const ws_image& image) {
    const auto found = spotter.read(paths[index], image);
    for (const ws_word& word : std::span(found->words, found->count)) {
      results[fs::path(paths[index]).stem()].push_back({std::to_array(word.quad), word.text});
    }
  });
  require(skipped == 0, "{} photos could not be read, so there is no score", skipped);
  return results;
}

ByStem read_json_lines(const std::string& path, const ByStem& truth) {
  const SharedBytes file = map_file(path);
  ByStem results;
  const auto read_line = [&](std::string_view line) {
    try {
      const Json object = Json::parse(line);
      auto& words = add_image(results, fs::path(object.at("image").get<std::string>()).stem(), truth);
      for (const Json& word : object.at("words")) words.push_back({word.at("quad"), word.at("text")});
    } catch (const Json::exception&) {
      fail(ErrorCode::bad_file, "expected a line of `warpsight spot --json`");
    }
  };
  concerning(path, [&] { for_each_line(file.text(), read_line); });
  require(!results.empty(), "{} has no results", path);
  return results;
}

// As the benchmark's server has it, an image with no file has no words.
ByStem read_result_folder(const std::string& folder, const ByStem& truth) {
  ByStem results;
  for (auto& [stem, words] : read_folder(folder, "res_", false)) add_image(results, stem, truth) = std::move(words);
  for (const auto& [stem, words] : truth) results.try_emplace(stem);
  return results;
}

double ratio(size_t part, size_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

int eval_icdar_command(const Arguments& arguments) {
  const ByStem truth = read_folder(arguments.truth, "gt_", true);
  const ByStem results = arguments.results.empty()             ? spot_photos(arguments, truth)
                         : fs::is_directory(arguments.results) ? read_result_folder(arguments.results, truth)
                                                               : read_json_lines(arguments.results, truth);
  if (results.size() < truth.size()) {
    report(fmt::format("scoring {} images; {} has labels for {}", results.size(), arguments.truth, truth.size()));
  }
  Json scores{{"images", results.size()}};
  if (!arguments.json)
    fmt::print("{:<14} precision  recall       F  correct   found  truths\n", fmt::format("{} images", results.size()));
  for (const auto& [task, name] :
       {std::pair(IcdarTask::detection, "detection"), std::pair(IcdarTask::end_to_end, "end_to_end"),
        std::pair(IcdarTask::word_spotting, "word_spotting")}) {
    MatchCounts counts;
    for (const auto& [stem, words] : results) count_matches(task, truth.at(stem), words, counts);
    const double precision = ratio(counts.correct, counts.found), recall = ratio(counts.correct, counts.truths);
    const double f = ratio(2 * counts.correct, counts.found + counts.truths);
    scores[name] = {{"precision", precision},    {"recall", recall},      {"f", f},
                    {"correct", counts.correct}, {"found", counts.found}, {"truths", counts.truths}};
    if (arguments.json) continue;
    fmt::print("{:<14} {:>9.3f} {:>7.3f} {:>7.3f} {:>8} {:>7} {:>7}\n", name, precision, recall, f, counts.correct,
               counts.found, counts.truths);
  }
  if (arguments.json) print_json(scores);
  return kSuccess;
}

}  // namespace ws::cli

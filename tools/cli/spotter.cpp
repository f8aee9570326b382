#include "tools/cli/spotter.h"

#include <filesystem>

#include "kernels/core/error.h"

namespace ws::cli {
namespace {

namespace fs = std::filesystem;

constexpr ws_context_options kSpotting{sizeof(kSpotting), WS_TASK_SPOT};

}  // namespace

std::string text_file_for(const std::string& folder, std::string_view prefix, const std::string& stem) {
  for (const std::string_view start : {prefix, std::string_view()}) {
    for (const char* extension : {"txt", "TXT"}) {
      const fs::path path = fs::path(folder) / fmt::format("{}{}.{}", start, stem, extension);
      if (std::error_code error; fs::exists(path, error)) return path;
    }
  }
  fail(ErrorCode::io, "{} has neither {}{}.txt nor {}.txt", folder, prefix, stem, stem);
}

Spotter::Spotter(const Arguments& arguments)
    : arguments_(arguments),
      model_(load_model(arguments.model, arguments)),
      context_(own(ws_context_free, ws_context_create, model_.get(), &kSpotting)),
      lexicon_for_each_(fs::is_directory(arguments.lexicon)) {
  if (!arguments.lexicon.empty() && !lexicon_for_each_) lexicon_ = load_lexicon(arguments.lexicon);
}

Owned<ws_lexicon> Spotter::load_lexicon(const std::string& path) const {
  return own(ws_lexicon_free, ws_lexicon_load, model_.get(), path.c_str());
}

Owned<ws_words> Spotter::read(const std::string& photo_path, const ws_image& image) {
  if (lexicon_for_each_)
    lexicon_ = load_lexicon(text_file_for(arguments_.lexicon, "voc_", fs::path(photo_path).stem()));
  // To the library 0 is the default, and anything negative keeps every word.
  const float min_score = arguments_.min_score == 0.0f ? -1 : arguments_.min_score.value_or(0);
  const ws_spot_options options{sizeof(options),          lexicon_.get(), arguments_.scales.data(),
                                arguments_.scales.size(), min_score,      arguments_.text_threshold};
  return own(ws_words_free, ws_spot, context_.get(), &image, &options);
}

}  // namespace ws::cli

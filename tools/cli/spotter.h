#pragma once

#include "tools/cli/client.h"

namespace ws::cli {

// FOLDER/PREFIXSTEM.txt as ICDAR names them, or else FOLDER/STEM.txt. It fails if there is neither.
std::string text_file_for(const std::string& folder, std::string_view prefix, const std::string& stem);

// Reads photos with the model and the options of a command.
class Spotter {
 public:
  explicit Spotter(const Arguments& arguments);

  // The path picks the lexicon, where each photo has its own.
  Owned<ws_words> read(const std::string& photo_path, const ws_image& image);

 private:
  Owned<ws_lexicon> load_lexicon(const std::string& path) const;

  const Arguments& arguments_;
  Owned<ws_model> model_;
  Owned<ws_context> context_;
  bool lexicon_for_each_;
  Owned<ws_lexicon> lexicon_{nullptr, nullptr};
};

}  // namespace ws::cli

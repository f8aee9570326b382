// Finding photos, and decoding them while the network works on earlier ones.
#pragma once

#include <functional>

#include "tools/cli/client.h"

namespace ws::cli {

// Files as they are given; folders searched to any depth and in order of name, without hidden files.
std::vector<std::string> find_photos(const std::vector<std::string>& paths);

// Calls visit(index, image) in order. A photo that cannot be read is reported and skipped; returns how many were.
size_t for_each_photo(const std::vector<std::string>& paths, const std::string& label, int threads,
                      const std::function<void(size_t, const ws_image&)>& visit);

}  // namespace ws::cli

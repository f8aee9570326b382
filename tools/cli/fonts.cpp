#define STB_TRUETYPE_IMPLEMENTATION
#include "tools/cli/fonts.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "runtime/unicode.h"

namespace ws::cli {

Fonts::Fonts() {
  namespace fs = std::filesystem;
  constexpr std::string_view kNames[] = {
      "DejaVuSans.ttf",          "LiberationSans-Regular.ttf", "NotoSans-Regular.ttf",
      "NotoSansCJK-Regular.ttc", "DroidSansFallbackFull.ttf",  "FreeSans.ttf"};
  std::map<const std::string_view*, fs::path> found;
  std::error_code error;
  for (fs::recursive_directory_iterator entry("/usr/share/fonts", error), end; entry != end; entry.increment(error)) {
    const auto* name = std::find(std::begin(kNames), std::end(kNames), entry->path().filename().string());
    if (name != std::end(kNames) && entry->is_regular_file(error)) found.emplace(name, entry->path());
  }
  for (const auto& [name, path] : found) {
    Face face{map_file(path)};
    const auto* bytes = reinterpret_cast<const unsigned char*>(face.file.bytes.data());
    const int offset = face.file.bytes.size() > 16 ? stbtt_GetFontOffsetForIndex(bytes, 0) : -1;
    if (offset >= 0 && stbtt_InitFont(&face.info, bytes, offset)) faces_.push_back(std::move(face));
  }
}

Lettering Fonts::set(std::string_view utf8, int height) const {
  const std::u32string points = code_points(utf8);
  const int margin = height / 6, room = (static_cast<int>(points.size()) + 1) * 2 * height;
  std::vector<uint8_t> line(size_t{1} * room * height);
  auto pen = static_cast<float>(margin);
  for (const char32_t point : points) {
    const auto code = static_cast<int>(point);
    const auto has_it = [&](const Face& face) { return stbtt_FindGlyphIndex(&face.info, code) != 0; };
    const auto face = std::find_if(faces_.begin(), faces_.end(), has_it);
    const stbtt_fontinfo* font = &(face == faces_.end() ? faces_[0] : *face).info;
    const float scale = stbtt_ScaleForMappingEmToPixels(font, 0.9f * static_cast<float>(height));
    int width = 0, rows = 0, left = 0, top = 0, advance = 0;
    unsigned char* glyph = stbtt_GetCodepointBitmapSubpixel(font, scale, scale, pen - std::floor(pen), 0, code, &width,
                                                            &rows, &left, &top);
    for (int i = 0; glyph && i < width * rows; ++i) {
      const int x = static_cast<int>(pen) + left + i % width, y = height * 4 / 5 + top + i / width;
      if (x >= 0 && x < room && y >= 0 && y < height) line[y * room + x] = std::max(line[y * room + x], glyph[i]);
    }
    stbtt_FreeBitmap(glyph, nullptr);
    stbtt_GetCodepointHMetrics(font, code, &advance, nullptr);
    pen += scale * static_cast<float>(advance);
  }
  Lettering lettering{std::min(static_cast<int>(pen) + margin + 1, room), height};
  for (auto row = line.begin(); row != line.end(); row += room) {
    lettering.coverage.insert(lettering.coverage.end(), row, row + lettering.width);
  }
  return lettering;
}

}  // namespace ws::cli

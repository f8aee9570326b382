// UTF-8 text as people save it. All inline, because the command uses it too.
#pragma once

#include <clocale>
#include <cwctype>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/error.h"

namespace ws {

inline std::u32string code_points(std::string_view utf8) {
  std::u32string points;
  for (size_t at = 0; at < utf8.size();) {
    const auto lead = static_cast<unsigned char>(utf8[at++]);
    const int more = lead < 0x80 ? 0 : lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    char32_t point = more == 0 ? lead : lead & 0x3fu >> more;
    bool is_valid = lead < 0x80 || (lead >= 0xc0 && lead < 0xf8);
    for (int i = 0; i < more && is_valid; ++i) {
      is_valid = at < utf8.size() && (utf8[at] & 0xc0) == 0x80;
      if (is_valid) point = point << 6 | (utf8[at++] & 0x3f);
    }
    constexpr char32_t kLeast[] = {1, 0x80, 0x800, 0x10000};  // Zero bytes mean UTF-16 or a binary file.
    is_valid = is_valid && point >= kLeast[more] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
    if (!is_valid) fail(ErrorCode::bad_file, "byte {} is not UTF-8 text; save it in that encoding", at);
    points.push_back(point);
  }
  return points;
}

// The bytes of each code point.
inline std::vector<std::string> characters_of(std::string_view utf8) {
  std::vector<std::string> characters;
  for (const char32_t point : code_points(utf8)) {
    characters.emplace_back(utf8.substr(0, 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)));
    utf8.remove_prefix(characters.back().size());
  }
  return characters;
}

// Our own, so that the host's locale changes nothing. A system without it has case and punctuation in ASCII only.
inline locale_t unicode_locale() {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  static const locale_t locale = unicode ? unicode : newlocale(LC_CTYPE_MASK, "C", nullptr);
  return locale;
}

inline char32_t upper_case(char32_t point) { return towupper_l(point, unicode_locale()); }
inline bool is_letter(char32_t point) { return iswalpha_l(point, unicode_locale()) != 0; }
inline bool is_punctuation(char32_t point) { return iswpunct_l(point, unicode_locale()) != 0; }

inline std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

// Calls visit(line) for every line. Any line ending and a byte-order mark are fine.
template <class Visit>
void for_each_raw_line(std::string_view text, const Visit& visit) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    try {
      code_points(text.substr(0, end));
      visit(text.substr(0, end));
    } catch (const Error& error) {
      fail(error.code(), "line {}: {}", number, error.what());
    }
    text.remove_prefix(std::min(text.size(), end + 1 + text.substr(end).starts_with("\r\n")));
  }
}

// The same for the lines that are not blank, trimmed.
template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
  for_each_raw_line(text, [&](std::string_view line) {
    if (!trimmed(line).empty()) visit(trimmed(line));
  });
}

}  // namespace ws

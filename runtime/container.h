// The safetensors format, and the sealed form of it that models and indexes use (docs/formats.md).
#pragma once

#include <map>
#include <string>

#include "kernels/core/view.h"
#include "runtime/file.h"

namespace ws {

struct Container {
  std::map<std::string, std::string> metadata;
  std::map<std::string, ConstView> tensors;
  SharedBytes file;  // What the tensors point into, after reading.

  const std::string& text(const std::string& key) const;
  const ConstView& tensor(const std::string& name) const;
};

// Any safetensors file. Every length and offset is checked; tensors need not be aligned.
Container parse_safetensors(const SharedBytes& file);

inline constexpr int kFormatVersion = 1;

// Also checks the kind ("model", "index manifest", ...), the format version and the checksum.
Container parse_sealed(const SharedBytes& file, std::string_view kind);
Container read_sealed(const std::string& path, std::string_view kind);

// A sealed file's header, which fixes its checksum before a name is chosen for it.
struct SealedHeader {
  std::string bytes, checksum;
};

SealedHeader seal(const Container& container, std::string_view kind);
void write_sealed(const std::string& path, const SealedHeader& header, const Container& container);

}  // namespace ws

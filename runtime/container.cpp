#include "runtime/container.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/core/arithmetic.h"
#include "runtime/json.h"

namespace ws {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kLengthBytes = 8, kMaxHeaderBytes = 64 << 20, kDataAlignment = 64;
constexpr std::string_view kTypeNames[] = {"F32", "F16", "BF16", "U8", "I64"};  // In DType's order.
constexpr std::string_view kChecksumKey = R"("checksum":")", kBlankChecksum = "0000000000000000";

ConstView parse_tensor(const Json& entry, std::span<const std::byte> data) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* type = std::find(std::begin(kTypeNames), std::end(kTypeNames), type_name);
  if (type == std::end(kTypeNames)) fail(ErrorCode::unsupported, "type {} is not supported", type_name);
  ConstView view{nullptr, static_cast<DType>(type - kTypeNames), Shape(entry.at("shape").get<std::vector<int64_t>>())};
  const auto range = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  require(range[0] <= range[1] && range[1] - range[0] == view.bytes(), "its offsets do not match its shape {}",
          view.shape);
  require(range[1] <= data.size(), "the file is cut short");
  view.data = data.data() + range[0];
  return view;
}

// Wider types come first, which aligns every tensor without the gaps that safetensors forbids.
auto tensors_in_file_order(const Container& container) {
  std::vector<std::pair<std::string, ConstView>> tensors(container.tensors.begin(), container.tensors.end());
  std::stable_sort(tensors.begin(), tensors.end(),
                   [](const auto& a, const auto& b) { return size_of(a.second.dtype) > size_of(b.second.dtype); });
  return tensors;
}

std::string_view bytes_of(const ConstView& view) { return {view.as<char>(), view.bytes()}; }

std::string checksum_of(const std::vector<std::string_view>& pieces) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
  for (const std::string_view piece : pieces) XXH3_64bits_update(state.get(), piece.data(), piece.size());
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

}  // namespace

const std::string& Container::text(const std::string& key) const {
  const auto found = metadata.find(key);
  if (found == metadata.end()) fail(ErrorCode::bad_file, "its metadata has no \"{}\"", key);
  return found->second;
}

const ConstView& Container::tensor(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) fail(ErrorCode::bad_file, "it has no tensor {}", name);
  return found->second;
}

Container parse_safetensors(const SharedBytes& file) {
  const std::string_view text = file.text();
  uint64_t length = 0;
  if (text.size() > kLengthBytes) std::memcpy(&length, text.data(), kLengthBytes);
  if (length == 0 || length > kMaxHeaderBytes || text[kLengthBytes] != '{') {
    fail(ErrorCode::bad_file, "{}",
         text.empty()             ? "the file is empty"
         : text.starts_with("PK") ? "it is a zip archive, such as torch.save writes, and not a safetensors file"
                                  : "it is not in the safetensors format");
  }
  Container container{.file = file};
  reading_file([&] {
    require(length <= text.size() - kLengthBytes, "the file is cut short");
    const Json header = Json::parse(text.substr(kLengthBytes, length));
    for (const auto& item : header.items()) {
      if (item.key() == "__metadata__") {
        if (!item.value().is_null()) item.value().get_to(container.metadata);
      } else {
        container.tensors[item.key()] = concerning("tensor " + item.key(), [&] {
          return parse_tensor(item.value(), file.bytes.subspan(kLengthBytes + length));
        });
      }
    }
  });
  return container;
}

Container parse_sealed(const SharedBytes& file, std::string_view kind) {
  Container container = parse_safetensors(file);
  const auto format = container.metadata.find("format");
  if (format == container.metadata.end() || format->second != fmt::format("warpsight {}", kind)) {
    fail(ErrorCode::bad_file, "it is not a warpsight {}{}", kind,
         kind == "model" ? "; `warpsight convert` makes one from weights" : "");
  }
  if (container.text("version") != std::to_string(kFormatVersion)) {
    fail(ErrorCode::unsupported, "it has format version {}, and this warpsight reads up to version {}",
         container.text("version"), kFormatVersion);
  }
  const std::string_view text = file.text();
  const size_t key = text.find(kChecksumKey), digits = key + kChecksumKey.size(), rest = digits + kBlankChecksum.size();
  if (key == std::string_view::npos || rest > text.size() ||
      checksum_of({text.substr(0, digits), kBlankChecksum, text.substr(rest)}) != container.text("checksum")) {
    fail(ErrorCode::bad_file, "it is damaged: the checksum does not match");
  }
  return container;
}

Container read_sealed(const std::string& path, std::string_view kind) {
  const SharedBytes file = map_file(path);
  return concerning(path, [&] { return parse_sealed(file, kind); });
}

SealedHeader seal(const Container& container, std::string_view kind) {
  Json header;
  Json& metadata = header["__metadata__"] = container.metadata;
  metadata["format"] = fmt::format("warpsight {}", kind);
  metadata["version"] = std::to_string(kFormatVersion);
  metadata["checksum"] = kBlankChecksum;
  std::vector<std::string_view> pieces(1);
  size_t offset = 0;
  for (const auto& [name, view] : tensors_in_file_order(container)) {
    const auto sizes = view.shape.sizes();
    header[name] = {{"dtype", kTypeNames[static_cast<int>(view.dtype)]},
                    {"shape", std::vector(sizes.begin(), sizes.end())},
                    {"data_offsets", {offset, offset + view.bytes()}}};
    offset += view.bytes();
    pieces.push_back(bytes_of(view));
  }
  std::string bytes = std::string(kLengthBytes, '\0') + header.dump();
  bytes.resize(round_up(bytes.size(), kDataAlignment), ' ');
  const uint64_t length = bytes.size() - kLengthBytes;
  std::memcpy(bytes.data(), &length, kLengthBytes);
  pieces[0] = bytes;
  const std::string checksum = checksum_of(pieces);
  return {bytes.replace(bytes.find(kChecksumKey) + kChecksumKey.size(), checksum.size(), checksum), checksum};
}

void write_sealed(const std::string& path, const SealedHeader& header, const Container& container) {
  AtomicFile file(path);
  file.write(header.bytes);
  for (const auto& [name, view] : tensors_in_file_order(container)) file.write(bytes_of(view));
  file.commit();
}

}  // namespace ws

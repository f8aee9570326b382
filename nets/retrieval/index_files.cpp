#include "nets/retrieval/index_files.h"

#include <algorithm>
#include <filesystem>
#include <regex>
#include <set>

#include "runtime/json.h"

namespace ws {

// The model's path need not be UTF-8, so it is stored as a tensor of bytes.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, method, model_checksum, descriptor_size, dimensions, images, fit, segments)

namespace {

namespace fs = std::filesystem;

constexpr const char* kManifestName = "manifest.wsi";

std::string path_in(const std::string& folder, const std::string& name) { return fs::path(folder) / name; }

// Whether a writer could have left a file of this name. No other file is ever deleted.
bool is_index_file(const std::string& name) {
  static const std::regex kPattern(
      fmt::format(R"((manifest|(fit|segment)-[0-9a-f]{{16}})\.wsi(\{}[0-9a-f]{{8}})?)", AtomicFile::kTemporaryMark));
  return std::regex_match(name, kPattern);
}

Manifest read_manifest(const std::string& folder) {
  const std::string path = path_in(folder, kManifestName);
  if (std::error_code error; !fs::exists(path, error) && !error) {
    fail(ErrorCode::io, "{} is not an index: {}", folder,
         fs::exists(folder, error) ? "it has no manifest.wsi" : "there is no such folder");
  }
  const Container container = read_sealed(path, "index manifest");
  return concerning(path, [&] {
    return reading_file([&] {
      auto manifest = Json::parse(container.text("manifest")).get<Manifest>();
      const ConstView& model_path = container.tensor("model_path");
      manifest.model_path.assign(model_path.as<char>(), model_path.bytes());
      if (manifest.method != "crow")
        fail(ErrorCode::unsupported, "this warpsight cannot search a {} index", manifest.method);
      require(manifest.dimensions > 0 && (!manifest.fit.empty() || manifest.dimensions == manifest.descriptor_size),
              "its sizes disagree");
      return manifest;
    });
  });
}

std::string part_name(const std::string& kind, const std::string& checksum) {
  return fmt::format("{}-{}.wsi", kind, checksum);
}

template <class Interpret>
auto read_part(const std::string& folder, const std::string& kind, const std::string& name,
               const Interpret& interpret) {
  if (!is_index_file(name)) fail(ErrorCode::bad_file, "{}: the manifest is damaged: it lists {}", folder, name);
  const std::string path = path_in(folder, name);
  const Container container = read_sealed(path, "index " + kind);
  return concerning(path, [&] {
    return reading_file([&] {
      require(name == part_name(kind, container.text("checksum")), "it is not the file that the manifest lists");
      return interpret(container);
    });
  });
}

Segment interpret_segment(const Container& file, const Manifest& manifest) {
  Segment segment{file.tensor("descriptors"), file.tensor("ids"), file.tensor("names"), file.tensor("name_offsets"),
                  file.file};
  const int64_t size = segment.size(), name_bytes = segment.names.shape[0];
  require_tensor("descriptors", segment.descriptors, DType::f16, {size, manifest.dimensions});
  require_tensor("ids", segment.ids, DType::i64, {size});
  require_tensor("name_offsets", segment.name_offsets, DType::i64, {size});
  require_tensor("names", segment.names, DType::u8, {name_bytes});
  const int64_t* offsets = segment.name_offsets.as<int64_t>();
  require(name_bytes > 0 && segment.names.as<char>()[name_bytes - 1] == 0 &&
              std::all_of(offsets, offsets + size, [&](int64_t offset) { return offset >= 0 && offset < name_bytes; }),
          "its names run past their end");
  return segment;
}

IndexFiles read_listed(const std::string& folder, const Manifest& manifest) {
  IndexFiles index{manifest};
  if (!manifest.fit.empty()) {
    index.fit = read_part(folder, "fit", manifest.fit, [&](const Container& file) {
      require_tensor("projection", file.tensor("projection"), DType::f32,
                     {manifest.dimensions, manifest.descriptor_size});
      return Fit{file.tensor("mean"), file.tensor("projection"), file.file};
    });
  }
  int64_t images = 0;
  for (const std::string& name : manifest.segments) {
    index.segments.push_back(
        read_part(folder, "segment", name, [&](const Container& file) { return interpret_segment(file, manifest); }));
    images += index.segments.back().size();
  }
  if (images != manifest.images)
    fail(ErrorCode::bad_file, "{}: it has {} images, but lists {}", folder, images, manifest.images);
  return index;
}

std::string write_part(const std::string& folder, const std::string& kind, const Container& container) {
  const SealedHeader header = seal(container, "index " + kind);
  std::string name = part_name(kind, header.checksum);
  write_sealed(path_in(folder, name), header, container);
  return name;
}

// Returns whether the folder is new.
bool claim_folder(const std::string& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) return true;
  const fs::directory_iterator entries(folder, error);
  if (error) fail(ErrorCode::io, "cannot write an index at {}: {}", folder, error.message());
  if (fs::exists(path_in(folder, kManifestName))) return false;
  for (const fs::directory_entry& entry : entries) {
    const std::string name = entry.path().filename();
    if (!is_index_file(name))
      fail(ErrorCode::io, "cannot write an index at {}: that folder holds other files, such as {}", folder, name);
  }
  return false;
}

void remove_unlisted(const std::string& folder) {
  std::set<std::string> listed;
  if (fs::exists(path_in(folder, kManifestName))) {
    const Manifest manifest = read_manifest(folder);
    listed = {kManifestName, manifest.fit};
    listed.insert(manifest.segments.begin(), manifest.segments.end());
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (is_index_file(name) && !listed.contains(name)) fs::remove(entry.path());
  }
}

}  // namespace

IndexFiles read_index(const std::string& folder) {
  for (Manifest manifest = read_manifest(folder);;) {
    try {
      return read_listed(folder, manifest);
    } catch (const Error&) {
      // A writer may have replaced the index, and removed the old files, since the manifest was read.
      Manifest current = read_manifest(folder);
      if (current.segments == manifest.segments && current.fit == manifest.fit) throw;
      manifest = std::move(current);
    }
  }
}

IndexWriter::IndexWriter(std::string folder)
    : folder_(std::move(folder)), made_folder_(claim_folder(folder_)), lock_(folder_) {}

IndexWriter::~IndexWriter() {
  try {
    remove_unlisted(folder_);
    if (made_folder_ && fs::is_empty(folder_)) fs::remove(folder_);
  } catch (const std::exception&) {
    return;  // Leftovers only take up room, and the next writer tries again.
  }
}

std::string IndexWriter::write(const Fit& fit) const {
  return write_part(folder_, "fit", {.tensors = {{"mean", fit.mean}, {"projection", fit.projection}}});
}

std::string IndexWriter::write(const Segment& segment) const {
  return write_part(folder_, "segment",
                    {.tensors = {{"descriptors", segment.descriptors},
                                 {"ids", segment.ids},
                                 {"names", segment.names},
                                 {"name_offsets", segment.name_offsets}}});
}

void IndexWriter::commit(const Manifest& manifest) const {
  const Container container{
      {{"manifest", Json(manifest).dump()}},
      {{"model_path", {manifest.model_path.data(), DType::u8, {std::ssize(manifest.model_path)}}}}};
  write_sealed(path_in(folder_, kManifestName), seal(container, "index manifest"), container);
}

}  // namespace ws

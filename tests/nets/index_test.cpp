#include "nets/retrieval/index.h"

#include <set>

#include "nets/retrieval/index_builder.h"
#include "nets/retrieval/whitening_fit.h"
#include "tests/reference/retrieval.h"
#include "tests/support/testing.h"

namespace ws::testing {
namespace {

namespace fs = std::filesystem;

// Four views of each object. A few directions are much the loudest and say nothing about the object, as in real
// descriptors. From 256 images on they are loud enough to spoil any ranking that is not whitened.
Tensor collection(int64_t images, int64_t width) {
  const Tensor objects = random_tensor({images / 4 + 1, width}, 1), noise = random_tensor({images, width}, 2);
  Tensor rows({images, width});
  for (int64_t i = 0; i < images * width; ++i) {
    rows[i] = 3 + objects[i / width / 4 * width + i % width] +
              noise[i] * (i % width >= 3 ? 0.3
                          : images < 256 ? 2
                                         : 12);
  }
  return rounded(reference::l2_normalize(rows), DType::f32);
}

std::vector<float> row_of(const Tensor& rows, int64_t row) {
  const auto first = rows.values.begin() + row * rows.shape[1];
  return {first, first + rows.shape[1]};
}

void build(const std::string& folder, const Tensor& rows) {
  IndexBuilder builder(folder, {"sum", "model\xff.wsm", rows.shape[1]}, 2);
  for (int64_t row = 0; row < rows.shape[0]; ++row)
    builder.add(UINT64_MAX - row, std::to_string(row), row_of(rows, row));
  builder.commit();
}

std::set<std::string> files_in(const std::string& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

TEST_CASE("the default whitening ranks well at every size of collection") {
  for (const int64_t images : {1, 4, 28, 32, 80, 536}) {
    INFO(images, " images");
    const TemporaryFolder folder;
    const Tensor rows = collection(images, 256);
    build(folder / "index", rows);
    const Index index(folder / "index", test_device());
    for (int64_t query = 0; query < images; query += 1 + images / 6) {
      const std::vector<Hit> hits = index.search(row_of(rows, query), 4, Expansion::none);
      REQUIRE(std::ssize(hits) == std::min<int64_t>(4, images));
      CHECK(hits[0].id == UINT64_MAX - query);
      CHECK(std::abs(hits[0].score - 1) <= 1e-3);
      for (const Hit& hit : hits) CHECK(std::stoi(hit.name) / 4 == query / 4);
    }
  }
}

TEST_CASE("with enough images the fit is PCA whitening") {
  constexpr int64_t kImages = 800, kWidth = 12;
  const Tensor rows = collection(kImages, kWidth);
  const WhiteningFit fit = fit_whitening(rows.floats(), kWidth);
  Tensor centred = rows, identity({kWidth, kWidth});
  for (int64_t i = 0; i < rows.shape.count(); ++i)
    centred[i] = (rows[i] - fit.mean.at(i % kWidth)) / std::sqrt(kImages - 1.0);
  for (int64_t i = 0; i < kWidth; ++i) identity[i * kWidth + i] = 1;
  const Tensor whitened =
      reference::dot_products({identity.shape, {fit.projection.begin(), fit.projection.end()}}, centred);
  CHECK(relative_error(reference::dot_products(whitened, whitened), identity) <= 1e-3);
}

TEST_CASE("copies of a few images are not whitened") {
  const Tensor rows = collection(5, 256);
  for (const int64_t distinct : {1, 5}) {
    std::vector<float> copies;
    for (int64_t i = 0; i < 100; ++i) {
      for (const float value : row_of(rows, i % distinct)) copies.push_back(value);
    }
    CHECK(fit_whitening(copies, 256).projection.empty());
  }
}

TEST_CASE("scores and expansion agree with the reference") {
  const TemporaryFolder folder;
  const Tensor rows = collection(60, 40), query({1, 40}, {rows.values.end() - 40, rows.values.end()});
  build(folder / "index", rows);
  const WhiteningFit fit = fit_whitening(rows.floats(), 40);
  const Tensor mean({40}, {fit.mean.begin(), fit.mean.end()});
  const Tensor projection({std::ssize(fit.projection) / 40, 40}, {fit.projection.begin(), fit.projection.end()});
  const Tensor database = reference::whiten(rows, mean, projection);
  Tensor wanted = reference::whiten(query, mean, projection);
  const Index index(folder / "index", test_device());
  for (const Expansion expansion : {Expansion::none, Expansion::global}) {
    const Tensor scores = reference::dot_products(reference::l2_normalize(wanted), database);
    const std::vector<Hit> hits = index.search(query.floats(), 1000, expansion);
    REQUIRE(hits.size() == 60);
    for (const Hit& hit : hits) CHECK(std::abs(hit.score - scores[std::stoi(hit.name)]) <= 1e-3);
    const Tensor best = reference::top_k(scores, 3);
    for (const double row : best.values) {
      for (int64_t c = 0; c < wanted.shape[1]; ++c)
        wanted[c] += database[static_cast<int64_t>(row) * wanted.shape[1] + c];
    }
  }
}

TEST_CASE("a large collection streams into several segments") {
  const TemporaryFolder folder;
  const Tensor rows =
      rounded(reference::l2_normalize(random_tensor({IndexBuilder::kSegmentImages + 5, 8}, 1)), DType::f32);
  build(folder / "index", rows);
  const Index index(folder / "index", cpu_device());
  CHECK(index.manifest().segments.size() == 2);
  CHECK(index.manifest().model_path == "model\xff.wsm");
  for (const int64_t row :
       {int64_t{7}, IndexBuilder::kSegmentImages - 1, IndexBuilder::kSegmentImages, rows.shape[0] - 1}) {
    CHECK(index.search(row_of(rows, row), 1, Expansion::none).at(0).name == std::to_string(row));
  }
}

TEST_CASE("an index is replaced all at once, or not at all") {
  const TemporaryFolder folder;
  const std::string path = folder / "index";
  const Tensor rows = collection(40, 64);
  build(path, rows);
  write_bytes(path + "/notes.txt", "mine");
  const std::set<std::string> before = files_in(path);
  const Index reader(path, test_device());
  {
    IndexBuilder abandoned(path, {"sum", "", 64}, 1);
    for (int64_t i = 0; i < kMostFitImages; ++i) abandoned.add(i, "", row_of(rows, i % 37));
    CHECK(files_in(path) != before);
    CHECK(Index(path, cpu_device()).manifest().images == 40);
    CHECK_FAILS(IndexBuilder(path, {"sum", "", 64}, 1), "another writer");
    CHECK_FAILS(abandoned.add(3, "", row_of(rows, 0)), "id 3 is already in the index");
    CHECK_FAILS(abandoned.add(UINT64_MAX, "", std::vector<float>(64, NAN)), "NaN");
  }
  CHECK(files_in(path) == before);
  CHECK_FAILS(IndexBuilder(path, {"sum", "", 64}, 1).commit(), "no image was added");
  build(path, collection(3, 64));
  CHECK(Index(path, cpu_device()).manifest().images == 3);
  CHECK(files_in(path).size() == 3);
  CHECK(read_bytes(path + "/notes.txt") == "mine");
  CHECK(reader.search(row_of(rows, 39), 1, Expansion::none).at(0).name == std::string("39"));
}

TEST_CASE("a folder of other files is not taken over, and a damaged segment is named") {
  const TemporaryFolder folder;
  write_bytes(folder / "photo.jpg", "");
  CHECK_FAILS(build(folder / "", collection(3, 8)), "holds other files, such as photo.jpg");
  CHECK_FAILS(read_index(folder / ""), "is not an index");
  build(folder / "index", collection(3, 8));
  const std::string segment = folder / ("index/" + read_index(folder / "index").manifest.segments.at(0));
  std::string bytes = read_bytes(segment);
  bytes[bytes.size() - 9] ^= 1;
  write_bytes(segment, bytes);
  CHECK_FAILS(read_index(folder / "index"), (segment + ": it is damaged").c_str());
}

}  // namespace
}  // namespace ws::testing

#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "tests/support/tensors.h"

// The expression must throw an exception whose message holds `text`.
#define CHECK_FAILS(expression, text) CHECK_THROWS_WITH((void)(expression), doctest::Contains(text))

namespace ws::testing {

// The device that this run tests, from --device.
const Device& test_device();

// Calls body(rig, dtype) for every float type, with aligned and with misaligned tensors.
template <class Body>
void for_each_storage(const Body& body) {
  for (const DType dtype : kFloatTypes) {
    for (const bool misaligned : {false, true}) {
      INFO(std::string(name_of(dtype)), std::string(misaligned ? ", misaligned" : ""));
      Rig rig(test_device(), misaligned);
      body(rig, dtype);
    }
  }
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "warpsight-test-XXXXXX";
    REQUIRE(mkdtemp(name.data()));
    path_ = name;
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline std::string read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline void write_bytes(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

}  // namespace ws::testing

#include "tools/cli/canvas.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "kernels/core/error.h"
#include "tools/cli/client.h"
#include "tools/cli/fonts.h"
#include "tools/cli/terminal.h"
#include "tools/cli/thumbnail.h"

namespace ws::cli {
namespace {

// An edge of an outline, as a frame: `along` it, and `down` from it.
struct EdgeFrame {
  EdgeFrame(std::span<const float> outline, size_t corner) : x(outline[2 * corner]), y(outline[2 * corner + 1]) {
    const size_t next = (2 * corner + 2) % outline.size();
    const float dx = outline[next] - x, dy = outline[next + 1] - y, angle_rad = std::atan2(dy, dx);
    length = std::hypot(dx, dy);
    cosine = std::cos(angle_rad);
    sine = std::sin(angle_rad);
  }

  float x, y, length, cosine, sine;
};

float coverage_at(const Lettering& lettering, float x, float y) {
  const float left = std::floor(x - 0.5f), top = std::floor(y - 0.5f);
  float sum = 0;
  for (const float row : {top, top + 1}) {
    for (const float column : {left, left + 1}) {
      const auto i = static_cast<int>(row), j = static_cast<int>(column);
      if (i < 0 || i >= lettering.height || j < 0 || j >= lettering.width) continue;
      sum += (1 - std::abs(x - 0.5f - column)) * (1 - std::abs(y - 0.5f - row)) *
             static_cast<float>(lettering.coverage[i * lettering.width + j]);
    }
  }
  return sum / 255;
}

class Canvas {
 public:
  explicit Canvas(const ws_image& image) : width_(image.width), height_(image.height) {
    for (int64_t y = 0; y < height_; ++y) {
      const uint8_t* row = image.pixels + y * image.row_bytes;
      pixels_.insert(pixels_.end(), row, row + 3 * width_);
    }
  }

  void outline(const Mark& mark) {
    const float half = std::max(0.6f, mark.label_height / 20);
    for (size_t corner = 0; corner < mark.outline.size() / 2; ++corner) {
      const EdgeFrame edge(mark.outline, corner);
      paint(edge, {-half, -half, edge.length + half, half}, mark.colour, [](float, float) { return 1.0f; });
    }
  }

  void label(const Mark& mark, const Fonts& fonts) {
    const Lettering lettering = fonts.set(mark.label, static_cast<int>(mark.label_height));
    EdgeFrame edge(mark.outline, 0);
    const auto width = static_cast<float>(lettering.width), height = static_cast<float>(lettering.height);
    // Moved into the picture where it would stick out.
    edge.x = std::max(0.0f, std::min(edge.x, static_cast<float>(width_) - width * edge.cosine));
    edge.y = std::max(edge.y, height);
    const Rectangle plate{0, -height, width, 0};
    paint(edge, plate, mark.colour, [](float, float) { return 0.9f; });
    paint(edge, plate, {}, [&](float along, float down) { return coverage_at(lettering, along, down + height); });
  }

  std::string jpeg() const {
    return encode_jpeg(pixels_.data(), static_cast<int>(width_), static_cast<int>(height_), 92);
  }

 private:
  struct Rectangle {
    float left, top, right, bottom;
  };

  // A rectangle of the edge's frame, with soft borders.
  template <class Opacity>
  void paint(const EdgeFrame& edge, const Rectangle& box, Colour colour, const Opacity& opacity) {
    const auto range = [&](float origin, float per_along, float per_down, int64_t size) {
      const auto [a, b] = std::minmax({box.left * per_along, box.right * per_along});
      const auto [c, d] = std::minmax({box.top * per_down, box.bottom * per_down});
      const auto index = [&](float at) { return static_cast<int64_t>(std::clamp(at, 0.0f, static_cast<float>(size))); };
      return std::pair(index(origin + a + c - 1), index(origin + b + d + 2));
    };
    const auto [left, right] = range(edge.x, edge.cosine, -edge.sine, width_);
    const auto [top, bottom] = range(edge.y, edge.sine, edge.cosine, height_);
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) {
        const float dx = static_cast<float>(x) + 0.5f - edge.x, dy = static_cast<float>(y) + 0.5f - edge.y;
        const float along = dx * edge.cosine + dy * edge.sine, down = dy * edge.cosine - dx * edge.sine;
        const float inside = std::min({along - box.left, box.right - along, down - box.top, box.bottom - down, 0.5f});
        if (inside <= -0.5f) continue;
        const float share = (inside + 0.5f) * opacity(along, down);
        uint8_t* byte = &pixels_[3 * (y * width_ + x)];
        for (const float value : std::initializer_list<uint8_t>{colour.red, colour.green, colour.blue}) {
          *byte = static_cast<uint8_t>(std::lround(std::lerp(static_cast<float>(*byte), value, share)));
          ++byte;
        }
      }
    }
  }

  int64_t width_, height_;
  std::vector<uint8_t> pixels_;
};

}  // namespace

OutputFolder::OutputFolder(const std::string& folder, const std::string& ending, std::span<const std::string> photos) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::set<std::string> stems, taken;
  std::set<fs::path> inputs;
  for (const std::string& photo : photos) {
    stems.insert(fs::path(photo).stem());
    inputs.insert(fs::weakly_canonical(photo, error));
  }
  const bool is_png = ending.ends_with(".png");
  for (const std::string& photo : photos) {
    if (paths_.contains(photo)) continue;
    const std::string stem = fs::path(photo).stem();
    std::string name = stem;
    for (int number = 2; (name != stem && stems.contains(name)) || !taken.insert(name).second; ++number) {
      name = fmt::format("{}-{}", stem, number);
    }
    const std::string& path = paths_[photo] = fs::path(folder) / (name + ending);
    require(!inputs.contains(fs::weakly_canonical(path, error)), "{} is one of the photos; name another folder", path);
    require_replaceable(path, is_png ? "\x89PNG" : "\xff\xd8\xff", is_png ? "a PNG" : "a JPEG");
    if (name != stem) report(fmt::format("{} shares its name with another photo, so it goes to {}", photo, path));
  }
  fs::create_directories(folder, error);
  if (error) fail(ErrorCode::io, "cannot make the folder {}: {}", folder, error.message());
}

Drawings::Drawings(const std::string& folder, const std::string& suffix, std::span<const std::string> photos)
    : folder_(folder, "-" + suffix + ".jpg", photos), fonts_(std::make_unique<Fonts>()) {
  if (fonts_->empty()) report("drawing without labels: /usr/share/fonts has no DejaVu Sans (fonts-dejavu-core)");
}

Drawings::~Drawings() = default;

void Drawings::draw(const std::string& photo_path, const ws_image& image, std::span<const Mark> marks) {
  Canvas canvas(image);
  for (const Mark& mark : marks) canvas.outline(mark);
  for (const Mark& mark : marks) {
    if (!fonts_->empty() && !mark.label.empty()) canvas.label(mark, *fonts_);
  }
  AtomicFile file(folder_.path_for(photo_path));
  file.write(canvas.jpeg());
  file.commit();
}

}  // namespace ws::cli

#include "tools/cli/average_precision.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>

namespace ws::cli {
namespace {

double area_of(const Box& box) { return box.width * box.height; }

// The IoU; or with a crowd, the part of `found` that lies in it.
double overlap(const Box& found, const Box& truth, bool is_crowd) {
  const double width = std::min(found.x + found.width, truth.x + truth.width) - std::max(found.x, truth.x);
  const double height = std::min(found.y + found.height, truth.y + truth.height) - std::max(found.y, truth.y);
  if (width <= 0 || height <= 0) return 0;
  return width * height / (is_crowd ? area_of(found) : area_of(found) + area_of(truth) - width * height);
}

std::vector<FoundObject> best_first(std::vector<FoundObject> found, size_t most) {
  std::ranges::stable_sort(found, std::greater(), &FoundObject::score);
  found.resize(std::min(found.size(), most));
  return found;
}

struct Verdict {
  double score;
  bool is_right;
  size_t rank;  // In its image.
};

// Precision against recall, with each precision raised to the best at any higher recall.
class Curve {
 public:
  Curve(std::vector<Verdict> verdicts, size_t truths, size_t ranks = SIZE_MAX) : truths_(static_cast<double>(truths)) {
    std::erase_if(verdicts, [&](const Verdict& verdict) { return verdict.rank >= ranks; });
    std::ranges::stable_sort(verdicts, std::greater(), &Verdict::score);
    double right = 0, all = 0;
    for (const Verdict& verdict : verdicts) {
      ++all;
      if (!verdict.is_right) continue;
      recalls_.push_back(++right / truths_);
      precisions_.push_back(right / all);
    }
    for (size_t i = precisions_.size(); i > 1; --i)
      precisions_[i - 2] = std::max(precisions_[i - 2], precisions_[i - 1]);
  }

  double recall() const { return recalls_.empty() ? 0 : recalls_.back(); }
  double area() const { return std::accumulate(precisions_.begin(), precisions_.end(), 0.0) / truths_; }

  // The recalls are multiples of the step as the benchmarks' own code rounds them, where 3 * 0.1 is above 3 / 10.
  double mean_at_steps(int steps) const {
    double sum = 0;
    for (int step = 0; step <= steps; ++step) {
      const size_t at = std::ranges::lower_bound(recalls_, step * (1.0 / steps)) - recalls_.begin();
      if (at < precisions_.size()) sum += precisions_[at];
    }
    return sum / (steps + 1);
  }

 private:
  double truths_;
  std::vector<double> recalls_, precisions_;
};

// Each detection goes to the object that it overlaps most, claimed or not.
void judge_as_voc(const ObjectsOfImage& image, double threshold, std::vector<Verdict>& verdicts) {
  std::vector<bool> claimed(image.truths.size());
  for (const FoundObject& found : best_first(image.found, SIZE_MAX)) {
    std::optional<size_t> best;
    double most = threshold;
    for (size_t i = 0; i < image.truths.size(); ++i) {
      if (const double iou = overlap(found.box, image.truths[i].box, false); iou > most) {
        most = iou;
        best = i;
      }
    }
    if (best && image.truths[*best].is_optional) continue;
    verdicts.push_back({found.score, best && !claimed[*best]});
    if (best) claimed[*best] = true;
  }
}

struct AreaRange {
  double least, most;

  bool holds(double area) const { return area >= least && area <= most; }
  bool wants(const TrueObject& truth) const { return !truth.is_optional && holds(truth.area); }
};

constexpr size_t kCocoThresholds = 10, kCocoRanks = 100;

// Each detection goes to the best unclaimed object that is wanted, or failing that to any other.
void judge_as_coco(std::span<const TrueObject> truths, std::span<const FoundObject> ranked, double threshold,
                   const AreaRange& range, std::vector<Verdict>& verdicts) {
  std::vector<bool> claimed(truths.size());
  for (size_t rank = 0; rank < ranked.size(); ++rank) {
    const FoundObject& found = ranked[rank];
    std::optional<size_t> best;
    std::pair most(false, threshold);
    for (size_t i = 0; i < truths.size(); ++i) {
      const std::pair merit(range.wants(truths[i]), overlap(found.box, truths[i].box, truths[i].is_optional));
      if (claimed[i] || merit.second < threshold || merit < most) continue;
      most = merit;
      best = i;
    }
    if (best) claimed[*best] = !truths[*best].is_optional;
    if (best ? most.first : range.holds(area_of(found.box))) verdicts.push_back({found.score, best.has_value(), rank});
  }
}

struct RangeScores {
  std::optional<double> ap, ap50, ap75, recall_top1, recall_top10, recall;
};

RangeScores scores_in_range(const std::vector<ObjectsOfImage>& images, const AreaRange& range) {
  size_t truths = 0;
  std::array<std::vector<Verdict>, kCocoThresholds> verdicts;
  for (const ObjectsOfImage& image : images) {
    truths += std::ranges::count_if(image.truths, [&](const TrueObject& truth) { return range.wants(truth); });
    const std::vector<FoundObject> ranked = best_first(image.found, kCocoRanks);
    for (size_t i = 0; i < kCocoThresholds; ++i) {
      const double threshold = 0.5 + static_cast<double>(i) * ((0.95 - 0.5) / (kCocoThresholds - 1));
      judge_as_coco(image.truths, ranked, threshold, range, verdicts[i]);
    }
  }
  if (truths == 0) return {};
  std::array<double, kCocoThresholds> precisions{};
  double top1 = 0, top10 = 0, recall = 0;
  for (size_t i = 0; i < kCocoThresholds; ++i) {
    const Curve curve(verdicts[i], truths);
    precisions[i] = curve.mean_at_steps(100);
    top1 += Curve(verdicts[i], truths, 1).recall() / kCocoThresholds;
    top10 += Curve(verdicts[i], truths, 10).recall() / kCocoThresholds;
    recall += curve.recall() / kCocoThresholds;
  }
  const double ap = std::accumulate(precisions.begin(), precisions.end(), 0.0) / kCocoThresholds;
  return {ap, precisions[0], precisions[5], top1, top10, recall};
}

}  // namespace

std::optional<VocScores> voc_scores(const std::vector<ObjectsOfImage>& images, double iou_threshold) {
  size_t truths = 0;
  std::vector<Verdict> verdicts;
  for (const ObjectsOfImage& image : images) {
    truths += std::ranges::count(image.truths, false, &TrueObject::is_optional);
    judge_as_voc(image, iou_threshold, verdicts);
  }
  if (truths == 0) return std::nullopt;
  const Curve curve(std::move(verdicts), truths);
  return VocScores{truths, curve.area(), curve.mean_at_steps(10)};
}

std::array<std::optional<double>, kCocoMeasures.size()> coco_scores(const std::vector<ObjectsOfImage>& images) {
  constexpr double kSmall = 32 * 32, kMedium = 96 * 96;
  const RangeScores all = scores_in_range(images, {0, INFINITY}), small = scores_in_range(images, {0, kSmall});
  const RangeScores medium = scores_in_range(images, {kSmall, kMedium});
  const RangeScores large = scores_in_range(images, {kMedium, INFINITY});
  return {all.ap,          all.ap50,         all.ap75,   small.ap,     medium.ap,     large.ap,
          all.recall_top1, all.recall_top10, all.recall, small.recall, medium.recall, large.recall};
}

}  // namespace ws::cli

// Non-maximum suppression: the operators that list every kept box, and those that give each image's best few.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "tools/convert/detection.h"

namespace ws::convert {
namespace {

// Model files hold only finite numbers.
double finite(double limit) { return std::clamp<double>(limit, -FLT_MAX, FLT_MAX); }

Value corners_of(const Value& boxes) {
  require(boxes.shape().back() == 4, "boxes is {}, expected 4 coordinates", boxes.shape());
  const Value centres = sliced(boxes, -1, 0, 2), sides = sliced(boxes, -1, 2, 4);
  return plain(concatenated({formula("multiply_add x0 -0.5 x1", {sides, centres}, Kind::f32),
                             formula("multiply_add x0 0.5 x1", {sides, centres}, Kind::f32)},
                            -1));
}

// From class_nms's [images, classes, capacity] to rows of (image, class, box).
Value listed(const Value& kept) {
  const Value all = reshaped(kept, reduced(shape_of(kept), "product", {0}), true);
  const Value slots = nonzero_places(formula("less_equal 0 x0", {all}));
  const Value list = formula("divide x0 x1", {slots, shape_of(kept, 2)}), classes = shape_of(kept, 1, 2);
  return concatenated(
      {formula("divide x0 x1", {list, classes}), formula("remainder x0 x1", {list, classes}), gathered(all, slots, 0)},
      1);
}

Value non_max_suppression(const Call& call) {
  const bool has_centres = call.integer("center_point_box", 0) != 0;
  const Value boxes = plain_f32(call[0], "boxes", 3);
  NodeRequest request{
      "class_nms",
      {plain(unsqueezed(has_centres ? corners_of(boxes) : boxes, {1})), plain_f32(call[1], "scores", 3)},
      {{"form", has_centres ? "corners" : "unordered_corners"}},
      {},
      {},
      {plain_order(3)}};
  // Left out, the limits keep no box, suppress at any overlap, and admit every score.
  Values limits;
  for (const auto& [name, absent] : {std::pair{"capacity", 0.0f}, {"iou_threshold", 0.0f}, {"score_threshold", NAN}}) {
    Value limit = call.optional(2 + limits.size());
    if (!limit || limit.shape().count() == 0) limit = call.net.floats({}, {absent});
    limits.push_back(stored_as(reshaped(limit, {1}), Kind::f32));
    const double number = limit.is_constant() ? constant_number(limit, name) : NAN;
    if (!std::isnan(number)) request.attributes[name] = finite(number);
  }
  if (!std::all_of(limits.begin(), limits.end(), [](const Value& limit) { return limit.is_constant(); })) {
    request.inputs.push_back(concatenated(limits, 0));
    request.attributes["limits"] = int64_t{1};
  }
  return listed(call.net.add(request));
}

// `boxes` is [images, classes or 1, n, coordinates], and `scores` [images, classes, n].
Value suppressed(const Value& boxes, const Value& scores, const Attributes& attributes) {
  return boxes.net->add({"class_nms", {plain(boxes), plain(scores)}, attributes, {}, {}, {plain_order(3)}});
}

Attributes with_thresholds(const char* form, double iou, double score) {
  return {{"form", form}, {"iou_threshold", finite(iou)}, {"score_threshold", finite(score)}};
}

Value nms_rotated(const Call& call) {
  require_at_most_inputs(call, 2);
  return listed(
      suppressed(unsqueezed(plain_f32(call[0], "boxes", 3), {1}), plain_f32(call[1], "scores", 3),
                 with_thresholds("rotated_clockwise", call.real("iou_threshold"), call.real("score_threshold"))));
}

// As `suppressed` takes them.
struct Candidates {
  Value boxes, scores;
};

// The plugins take boxes of [images, n, classes or 1, coordinates], and scores of [images, n, classes].
Candidates plugin_candidates(const Call& call, int64_t background) {
  require_at_most_inputs(call, 2);
  const Value boxes = call[0].rank() == 3 ? unsqueezed(call[0], {2}) : call[0];
  const Value by_box = call[1].rank() == 4 ? squeezed(call[1], {3}) : call[1];
  require(boxes.rank() == 4 && by_box.rank() == 3, "boxes is {} and scores {}, expected 4 and 3 dimensions",
          call[0].shape(), call[1].shape());
  Value scores = plain_f32(transposed(by_box, {0, 2, 1}), "scores", 3);
  if (background >= 0) {
    scores = formula(fmt::format("equal x1 {}; select t0 -inf x0", background),
                     {scores, unsqueezed(places_along(scores, 1), {1})}, Kind::f32);
  }
  return {plain_f32(transposed(boxes, {0, 2, 1, 3}), "boxes", 4), scores};
}

// Each image's best, as [images, count]. A slot that is not used has a box and a score of 0, and places of -1.
struct Detections {
  Value boxes, scores;
  Value classes, places;  // A box's place is that among all the boxes of its image.
};

// Joins the axes 1 and 2, and adds that many slices of `fill` to them.
Value joined_and_padded(const Value& value, int64_t amount, double fill) {
  const Value sizes =
      concatenated({shape_of(value, 0, 1), reduced(shape_of(value, 1, 3), "product", {0}), shape_of(value, 3)}, 0);
  Integers pads(size_t{2} * (value.rank() - 1), 0);
  pads[value.rank()] = amount;
  return padded(reshaped(value, sizes, true), value.net->list(pads), "constant", fill);
}

Detections best_detections(const Candidates& all, Attributes attributes, int64_t count) {
  require(count > 0 && count <= Shape::kMaxSize, "it keeps {} boxes, expected 1 to 2^30", count);
  attributes["capacity"] = count;
  const Value kept = suppressed(all.boxes, all.scores, attributes);
  const Value kept_scores = joined_and_padded(
      formula("less x1 0; select t0 -inf x0", {taken_along(all.scores, kept, 2), kept}, Kind::f32), count, -INFINITY);
  const Value slots = best_places(kept_scores, kept.net->list({count}), 1);
  const Value indices = taken_along(joined_and_padded(kept, count, -1), slots, 1);
  const Value classes = formula("divide x0 x1; less x2 0; select t1 -1 t0", {slots, shape_of(kept, 2), indices});
  const Value places = formula("remainder x0 x1; multiply_add t0 x2 x3; less x3 0; select t2 -1 t1",
                               {classes, shape_of(all.boxes, 1, 2), shape_of(all.boxes, 2, 3), indices});
  // A place of -1 is that of the zeros at the end.
  const Value coordinates = expanded(unsqueezed(places, {2}), shape_of(all.boxes, 3));
  return {taken_along(joined_and_padded(all.boxes, 1, 0), coordinates, 1),
          formula("less x1 0; select t0 0 x0", {taken_along(kept_scores, slots, 1), indices}, Kind::f32), classes,
          places};
}

// As [images, 1].
Value count_of(const Detections& found) { return reduced(formula("less_equal 0 x0", {found.places}), "sum", {1}); }

// The attributes' names.
struct Spelling {
  std::string classes, background, candidates, count, iou, score, clips;

  std::string all() const {
    return fmt::format("{} {} {} {} {} {} {} ", classes, background, candidates, count, iou, score, clips);
  }
};

Detections batched_detections(const Call& call, const Spelling& names, const char* form) {
  const Candidates all = plugin_candidates(call, call.integer(names.background));
  const int64_t classes = all.scores.shape()[1];
  require(call.integer(names.classes, classes) == classes, "{} is not that of its scores, {}", names.classes, classes);
  Attributes attributes = with_thresholds(form, call.real(names.iou), call.real(names.score));
  if (const int64_t most = call.integer(names.candidates); most > 0) attributes["candidates"] = most;
  Detections found = best_detections(all, attributes, call.integer(names.count));
  if (call.integer(names.clips, 1) != 0) found.boxes = formula("relu x0; minimum t0 1", {found.boxes}, Kind::f32);
  return found;
}

// mmdeploy's plugins read is_normalized, but measure boxes alike with either value.
Rule mmdeploy_rule(const char* form, const std::string& other_attributes) {
  const Spelling names{"num_classes",   "background_label_id", "topk",      "keep_topk",
                       "iou_threshold", "score_threshold",     "clip_boxes"};
  return {names.all() + "is_normalized " + other_attributes,
          [=](const Call& call) {
            const Detections found = batched_detections(call, names, form);
            Values results{concatenated({found.boxes, unsqueezed(found.scores, {2})}, 2), found.classes};
            if (call.integer("return_index", 0) != 0) results.push_back(found.places);
            return results;
          },
          Flow::none};
}

Rule batched_nms_rule() {
  const Spelling names{"numClasses",   "backgroundLabelId", "topK",     "keepTopK",
                       "iouThreshold", "scoreThreshold",    "clipBoxes"};
  return {names.all() + "shareLocation isNormalized caffeSemantics=1 scoreBits=16",
          [=](const Call& call) {
            const Detections found = batched_detections(
                call, names, call.integer("isNormalized", 1) != 0 ? "unordered_corners" : "inclusive_corners");
            const int64_t sets = call.integer("shareLocation") != 0 ? 1 : call[1].shape()[2];
            require(call[0].rank() == 4 && call[0].shape()[2] == sets, "shareLocation does not suit boxes of {}",
                    call[0].shape());
            return Values{count_of(found), found.boxes, found.scores, stored_as(found.classes, Kind::f32)};
          },
          Flow::none};
}

Values efficient_nms(const Call& call) {
  const auto number = [&](const std::string& name, int64_t fallback) {
    const Integers values = integer_or_list(call, name, {fallback});
    require(values.size() == 1, "{} is {}, expected one value", name, values);
    return values[0];
  };
  // This plugin admits a score, and suppresses at an overlap, that equals the threshold.
  const auto just_below = [&](const char* name) {
    return std::nextafter(static_cast<float>(call.real(name, 0.5)), -INFINITY);
  };
  require_supported(!call.optional(2), "it decodes its boxes from anchors");
  Candidates all = plugin_candidates(call, number("background_class", -1));
  const int64_t coding = number("box_coding", 0);
  require(coding == 0 || coding == 1, "box_coding is {}, expected 0 or 1", coding);
  if (coding == 1) all.boxes = corners_of(all.boxes);
  if (number("score_activation", 0) != 0)
    all.scores = formula("equal x0 -inf; sigmoid x0; select t0 x0 t1", {all.scores}, Kind::f32);
  const Value boxes_per_class = shape_of(all.scores, 2);
  const bool mixes_classes = number("class_agnostic", 0) != 0;
  if (mixes_classes) {
    const Value of_each_class = expanded(all.boxes, concatenated({shape_of(all.scores), call.net.list({1})}, 0));
    all = {unsqueezed(joined_and_padded(of_each_class, 0, 0), {1}),
           unsqueezed(joined_and_padded(all.scores, 0, 0), {1})};
  }
  const Detections found = best_detections(
      all, with_thresholds("unordered_corners", just_below("iou_threshold"), just_below("score_threshold")),
      number("max_output_boxes", 100));
  // Here a slot that is not used has the class 0.
  return {count_of(found), found.boxes, found.scores,
          mixes_classes ? formula("relu x0; divide t0 x1", {found.places, boxes_per_class})
                        : formula("relu x0", {found.classes})};
}

}  // namespace

Rules suppression_rules() {
  Rules rules{
      {"NonMaxSuppression", {"center_point_box=0|1", one(non_max_suppression), Flow::none}},
      {"mmdeploy::NMSRotated", {"iou_threshold score_threshold", one(nms_rotated), Flow::none}},
      {"mmdeploy::TRTBatchedNMS", mmdeploy_rule("corners", "return_index")},
      {"mmdeploy::TRTBatchedRotatedNMS", mmdeploy_rule("rotated_clockwise", "")},
  };
  add_plugin(rules, "BatchedNMSDynamic_TRT", batched_nms_rule());
  add_plugin(rules, "EfficientNMS_TRT",
             {"score_threshold iou_threshold max_output_boxes background_class score_activation class_agnostic "
              "box_coding",
              efficient_nms, Flow::none});
  return rules;
}

}  // namespace ws::convert

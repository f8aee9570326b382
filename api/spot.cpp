#include "nets/fots/spot.h"

#include "api/handles.h"
#include "kernels/word_strip/word_strip.h"
#include "nets/fots/network.h"

using namespace ws;
using namespace ws::api;

static_assert(WS_SPOT_WORDS == kStripWords && WS_SPOT_LABELS == kMaxWordColumns);

struct ws_lexicon {
  Lexicon lexicon;
};

namespace {

struct OwnedWords : ws_words {
  explicit OwnedWords(Spotted result) : ws_words{}, spotted(std::move(result)) {
    for (const Word& word : spotted.words) {
      ws_word& row = rows.emplace_back(ws_word{word.text.c_str(), word.score, {}, word.line, word.in_lexicon});
      const Quad quad = corners_of(word.box);
      for (size_t corner = 0; corner < 4; ++corner) {
        row.quad[2 * corner] = quad.x[corner];
        row.quad[2 * corner + 1] = quad.y[corner];
      }
    }
    words = rows.data();
    count = rows.size();
    unsure = spotted.unsure;
  }

  Spotted spotted;
  std::vector<ws_word> rows;
};

const std::vector<std::string>& alphabet_of(const ws_model* model) {
  return fots_alphabet(deref(model, "model").model->file());
}

ws_lexicon* make_lexicon(const ws_model* model, std::span<const std::string_view> words, std::string_view name) {
  Lexicon lexicon(alphabet_of(model), words);
  if (lexicon.left_out() > 0) {
    model->log(fmt::format("{}: {} of {} words have a character that the model cannot read, and are left out", name,
                           lexicon.left_out(), words.size()));
  }
  return new ws_lexicon{std::move(lexicon)};
}

SpotOptions options_from(const ws_spot_options* given) {
  const ws_spot_options options = read_options(given);
  SpotOptions result;
  if (options.lexicon) result.reading.lexicon = &options.lexicon->lexicon;
  if (options.text_threshold != 0) result.reading.boxes.score_threshold = options.text_threshold;
  if (options.min_score != 0) result.min_score = options.min_score;
  const auto scales = array(options.scales, options.scale_count, "scales");
  result.scales.assign(scales.begin(), scales.end());
  return result;
}

WindowReader& reader_of(ws_context* context) { return *context_for(WS_TASK_SPOT, context).reader; }

}  // namespace

ws_status ws_lexicon_create(const ws_model* model, const char* const* words, size_t count, ws_lexicon** lexicon) {
  return create(lexicon, [&] {
    std::vector<std::string_view> views;
    for (const char* word : array(words, count, "words")) views.emplace_back(&deref(word, "a word"));
    return make_lexicon(model, views, "the lexicon");
  });
}

ws_status ws_lexicon_load(const ws_model* model, const char* path, ws_lexicon** lexicon) {
  return create(lexicon, [&] {
    const std::vector<std::string>& alphabet = alphabet_of(model);
    const SharedBytes file = map_file(text(path, "path"));
    return concerning(path, [&] { return make_lexicon(model, lexicon_words(file.text(), alphabet), path); });
  });
}

void ws_lexicon_free(ws_lexicon* lexicon) { delete lexicon; }

ws_status ws_spot(ws_context* context, const ws_image* image, const ws_spot_options* options, ws_words** words) {
  return create(words,
                [&] { return new OwnedWords(spot(reader_of(context), image_from(image), options_from(options))); });
}

void ws_words_free(ws_words* words) { delete static_cast<OwnedWords*>(words); }

ws_status ws_spot_enqueue(ws_context* context, const ws_image* image, float text_threshold,
                          const ws_spot_results* results, void* stream, int32_t* overflow) {
  return guarded([&] {
    const ws_spot_results& to = deref(results, "results");
    reader_of(context).enqueue(image_from(image), text_threshold != 0 ? WordBoxParams{text_threshold} : WordBoxParams{},
                               {to.boxes, to.labels, to.lengths, to.log_probabilities, to.counts}, stream, overflow);
  });
}

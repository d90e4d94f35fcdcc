#include "counts/tasks.hpp"

#include "counts/options.hpp"
#include "counts/poisson_classes.hpp"
#include "counts/topic_decoder.hpp"
#include "pipeline/format_1.hpp"

namespace fewsense {

namespace {

/// Real readings are counts, each of which is its own mask.
Design refit_for_classes(const Design& design, const Examples& readings, const Context& context) {
  CountClassifierOptions options;
  const auto old = Record::parse(design.recipe.options).as_options<CountClassifierOptions>();
  options.balanced = old.balanced;
  options.class_weight = old.class_weight;
  options.max_decoder_bytes = cap_for_readings(design);
  options.n_masks.reset();
  if (const Index n = design.n_readings(); design.measurements.kind == Measurements::Kind::masks) {
    options.n_masks = n;
    options.masks = ByteMatrix(n, n);
    for (Index i = 0; i < n; ++i) options.masks(i, i) = 1;
  }
  Design of_readings = design_count_classifier(readings, options, context);
  Design refitted = design;
  refitted.summary.counts.by_depth = of_readings.summary.counts.by_depth;
  return with_decoder_of(std::move(refitted), std::move(of_readings));
}

}  // namespace

std::vector<Task> count_tasks() {
  return {{.name = "count_classifier",
           .family = "counts",
           .question = Question::label,
           .measures = Measurements::Kind::masks,
           .options = describe_options<CountClassifierOptions>(),
           .gain_unit = "nats of information",
           .published_method = "gradient",
           .published_is_slow = true,
           .fit = fit_with<CountClassifierOptions, design_count_classifier>,
           .read_decoder = counts::read_class_decoder,
           .migrate_format_1 = format_1::migrate_decoder<counts::migrated_class_decoder>,
           .refit = refit_for_classes},
          {.name = "count_topics",
           .family = "counts",
           .question = Question::topics,
           .measures = Measurements::Kind::masks,
           .options = describe_options<CountTopicsOptions>(),
           .gain_unit = "nats of information",
           .published_method = "gradient",
           .published_is_slow = true,
           .fit = fit_with<CountTopicsOptions, design_count_topics>,
           .read_decoder = counts::TopicDecoder::read,
           .migrate_format_1 = format_1::migrate_decoder<counts::TopicDecoder::migrated>}};
}

}  // namespace fewsense

#include "counts/tasks.hpp"

#include "counts/class_decoder.hpp"
#include "counts/options.hpp"
#include "counts/topic_decoder.hpp"

namespace fewsense {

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
           .read_decoder = counts::ClassDecoder::read},
          {.name = "count_topics",
           .family = "counts",
           .question = Question::topics,
           .measures = Measurements::Kind::masks,
           .options = describe_options<CountTopicsOptions>(),
           .gain_unit = "nats of information",
           .published_method = "gradient",
           .published_is_slow = true,
           .fit = fit_with<CountTopicsOptions, design_count_topics>,
           .read_decoder = counts::TopicDecoder::read}};
}

}  // namespace fewsense

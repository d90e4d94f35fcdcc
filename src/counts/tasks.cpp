#include "counts/tasks.hpp"

#include "counts/class_decoder.hpp"
#include "counts/options.hpp"
#include "counts/topic_decoder.hpp"

namespace fewsense {

std::vector<Task> count_tasks() {
  return {{"count_classifier", Question::label, "n_masks", "gradient",
           fit_with<CountClassifierOptions, design_count_classifier>, counts::ClassDecoder::read},
          {"count_topics", Question::topics, "n_masks", "gradient",
           fit_with<CountTopicsOptions, design_count_topics>, counts::TopicDecoder::read}};
}

}  // namespace fewsense

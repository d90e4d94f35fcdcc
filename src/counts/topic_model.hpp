#pragma once

#include "counts/count_table.hpp"
#include "fewsense/counts.hpp"

namespace fewsense::counts {

void check_topic_options(const TopicModelOptions& options, const Data& rows);

/// `fit_topics` without its checks, so the counts need not be whole.
TopicModel learn_topics(const CountTable& documents, const TopicModelOptions& options,
                        const Context& context);

}  // namespace fewsense::counts

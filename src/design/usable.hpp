#pragma once

#include <string>
#include <vector>

#include "design/task.hpp"

namespace fewsense {

/// Leaves out the rows that have no label, or lack a target, and adds a note that says so. With
/// `may_lack_some`, only those that lack every target go. Refuses examples of the wrong shape.
Examples answered_rows(const Examples& examples, std::vector<std::string>& notes,
                       bool may_lack_some = false);

/// `begin_design` for the families that learn from rows. It first makes `examples` what they learn
/// from: the rows that have the answer which `question` needs, a time series if the options say so,
/// with their groups settled, and each repeated as its weight asks. Copies share a group.
Design begin_learning(std::string_view task, const Record& options, Question question,
                      Examples& examples, const Context& context);

}  // namespace fewsense

#include "assessment/fields.hpp"

namespace fewsense {

std::string Scores::to_json() const { return Record::of(*this).dump(); }

std::string Assessment::to_json() const { return Record::of(*this).dump(); }

std::string Curve::to_json() const { return Record::of(*this).dump(); }

std::string Explanation::to_json() const { return Record::of(*this).dump(); }

}  // namespace fewsense

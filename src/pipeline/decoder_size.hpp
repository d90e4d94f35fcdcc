// The bytes of a decoder's constant tables in its C export, and how a design keeps under a cap.
#pragma once

#include <functional>
#include <optional>

#include "design/options.hpp"
#include "pipeline/pipeline.hpp"

namespace fewsense {

constexpr Option max_decoder_bytes_option{
    Role::limit,
    "The most flash that the decoder's tables may take when it is exported as C. Its models are "
    "made smaller or simpler to fit."};

/// Room, in bytes, that no model can fill.
constexpr Index any_room = Index{1} << 50;

/// `design` is given the room that its `TableBytes::models` may take, and must give the simplest
/// decoder if that is 0. It is called again, with less, while the tables are over the cap.
Design design_within(std::optional<Index> cap, const std::function<Design(Index room)>& design);

/// Refuses a design whose tables are over the cap, as one that can be made no smaller.
void check_decoder_size(std::optional<Index> cap, const Design& design);

/// The cap for a design that reads this one's readings whole, and so has no names for them.
std::optional<Index> cap_for_readings(const Design& design);

Index table_bytes(const Map& map);
TableBytes table_bytes(const Stages& stages);

/// What a pipeline takes whatever its models are, if it has no reduction and gives values.
Index guard_bytes(Index n_readings, Index n_outputs);
Index layer_bytes(Index n_inputs, Index n_outputs);
Index linear_bytes(Index n_inputs, Index n_outputs);
Index radial_basis_bytes(Index n_inputs, Index n_centres, Index n_outputs);

/// As many hidden units, or centres, as are wanted and fit; or 0 if too few fit to beat a line.
Index units_within(Index room, Index wanted, Index n_inputs, Index n_outputs);
Index centres_within(Index room, Index wanted, Index n_inputs, Index n_outputs);
/// The widths of a network with those hidden units, or with no hidden layer.
std::vector<Index> widths_within(Index room, Index n_inputs, Index wanted, Index n_outputs);

/// Fewer and smaller trees. `leaf_bytes` is 0 where the leaves are shared.
ForestSettings forest_within(Index room, ForestSettings wanted, Index leaf_bytes);

}  // namespace fewsense

"""What a count design's masks read, and how it fares at other depths, in its user's words."""

from typing import Any

import numpy as np

from fewsense._native import from_json, is_panel
from fewsense.io.descriptions import column_labels


def absent_text(absent: list[str]) -> str:
    """For the columns of a base panel that the examples lack."""
    names = ", ".join(absent)
    return f"include names {len(absent)} that the data lacks, which are left out: {names}"


def mask_facts(design: Any) -> dict[str, list[Any]]:
    """By mask: its mean count, the share of rows in which it reads any, and where it is high."""
    summary = design.summary.counts
    facts = {
        "mean_count": summary.mean_counts.tolist(),
        "share_detected": summary.detected.tolist(),
        "high_in": [[design.output_names[k] for k in classes] for classes in summary.high_in],
    }
    return {name: values for name, values in facts.items() if len(values) == design.n_readings}


def pool_table(design: Any, names: list[str] | None = None) -> dict[str, list[Any]]:
    """The columns of a table with a row for each `name` in each `mask`, and that mask's facts."""
    masks, columns = (places.tolist() for places in np.nonzero(design.measurements.masks))
    table: dict[str, list[Any]] = {"mask": masks}
    table["name"] = [names[j] for j in columns] if names else column_labels(design, columns)
    for fact, values in mask_facts(design).items():
        cells = ["; ".join(value) if isinstance(value, list) else value for value in values]
        table[fact if is_panel(design) else f"mask_{fact}"] = [cells[mask] for mask in masks]
    return table


def count_notes(design: Any) -> list[str]:
    """Sentences on the whole of a count design's masks. Other designs have none."""
    summary, notes = design.summary.counts, []
    if summary.mean_counts.size:
        cost = "" if summary.cost is None else f", and its columns cost {summary.cost:g}"
        notes.append(f"Its readings sum to {summary.mean_counts.sum():,.1f} in a mean row{cost}.")
    if (by_depth := summary.by_depth).depths.size:
        pairs = zip(by_depth.accuracies, by_depth.depths, strict=False)
        efficiency_cv = from_json(design.recipe.options).get("efficiency_cv")
        spread = f", whose efficiencies are spread by {efficiency_cv}" if efficiency_cv else ""
        notes.append(
            f"On an assay of another depth{spread}, expect an accuracy of about "
            + ", ".join(f"{accuracy:.0%} at {depth:.0%}" for accuracy, depth in pairs)
            + f" of the examples' counts ({by_depth.n_held_out:,} held-out rows, thinned)."
        )
    if n_unused := design.summary.topics.n_unused:
        notes.append(f"The last {n_unused} topics are unused: the data does not support so many.")
    return notes

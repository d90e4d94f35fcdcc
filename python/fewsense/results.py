"""What scoring returns: dictionaries whose keys are also attributes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "area under the ROC curve",
    "log_loss": "log loss",
    "rmse": "root mean squared error",
    "relative_error": "relative error",
    "log_likelihood": "log-likelihood per word",
}
#: What each design in an assessment or a curve is called.
CONTENDERS = {
    "designed": "this design",
    "existing": "your existing design",
    "published": "published method",
    "random": "random design",
    "everything": "measuring everything",
}
SERIES = CONTENDERS | {"designed": "this method"}
LOSSES = ("relative_error", "rmse", "log_loss")
_RIVALS = {"calendar_alone": "the calendar alone", "persistence": "persistence"}
_MOST_RECALLS = 12
SHARES = ("accuracy", "balanced_accuracy", "coverage", "unsure_rate", "calibration_error")


def figure_text(name: str, value: float) -> str:
    """A figure as people read it: shares as percentages."""
    if name in SHARES:
        # Rounding must not turn a near miss into certainty.
        return f"{min(value, 0.9999):.2%}" if 0.99905 < value < 1 else f"{value:.1%}"
    return (
        f"{value:.3f}"
        if name in ("log_likelihood", "roc_auc")
        else f"{value:{',.0f' if value >= 99.95 else '#.3g'}}"
    )


def interval_text(estimate: "Result", write: Callable[[float], str]) -> str:
    """Its 95% interval, which has no bounds if only one subject or row was scored."""
    if math.isinf(estimate["high"]):
        return "too few samples for an interval"
    return f"{write(estimate['low'])} to {write(estimate['high'])}"


def estimate_text(name: str, estimate: "Result") -> str:
    """A figure with its 95% interval."""
    write = partial(figure_text, name)
    return f"{write(estimate['value'])} ({interval_text(estimate, write)})"


def difference_text(name: str, estimate: "Result") -> str:
    """A difference between two figures, with its 95% interval."""
    form, factor = ("+.1f", 100) if name in SHARES else ("+.3g", 1)
    interval = interval_text(estimate, lambda value: format(factor * value, form))
    return f"{factor * estimate['value']:{form}}{' points' * (name in SHARES)} ({interval})"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def _parsed(key: str, value: Any) -> Any:
    if key == "recall":  # its keys are the user's own
        return {name: Result(estimate) for name, estimate in value.items()}
    if isinstance(value, dict):
        return Scores(value) if "figures" in value else Result(value)
    if isinstance(value, list):
        return [_parsed(key, item) for item in value]
    if isinstance(value, np.ndarray) and key in ("output_errors", "chosen"):
        return value.ravel()
    if key in ("x", "smallest", "assured") and value is not None and value == int(value):
        return int(value)  # so that it can be given as a count
    # JSON has no numbers for NaN and infinity.
    return float(value) if key in ("value", "low", "high") else value


class Result(dict[str, Any]):
    """Named results, as docs/evaluation.md lists them."""

    def __init__(self, members: dict[str, Any]) -> None:
        super().__init__({key: _parsed(key, value) for key, value in members.items()})

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no result {name!r}, only {', '.join(self)}")
        return self[name]

    def plain(self) -> Any:
        """The same in JSON's types. What is not finite becomes None."""
        return _plain(self)


class Scores(Result):
    """`value`, `low` and `high` are the main figure, which `name` names, and its 95% interval."""

    def __str__(self) -> str:
        names = sorted(self.figures, key=lambda name: name != self.name)
        lines = [f"{n.replace('_', ' '):<19}{self._beside_guess(n)}" for n in names]
        kind = "simulated samples" if self.simulated else "rows"
        heading = f"On {self.n_rows} {kind}, with 95% intervals:"
        return "\n".join([heading, *lines, *self.recall_lines(), *self.remarks])

    def _beside_guess(self, name: str) -> str:
        text = estimate_text(name, self.figures[name])
        if name not in self.unmeasured or name == "relative_error":
            return text
        return f"{text:<26}  {figure_text(name, self.unmeasured[name])} without measuring"

    def recall_lines(self) -> list[str]:
        """The share of each class that was found, or of the worst where there are many."""
        worst = sorted(self.recall, key=lambda name: self.recall[name].value)[:_MOST_RECALLS]
        lines = [
            f"{'recall of ' + name:<18} {estimate_text('accuracy', self.recall[name])}"
            for name in worst
        ]
        n_more = len(self.recall) - len(worst)
        return lines + [f"and {n_more} classes with no lower recall"] * (n_more > 0)


class Assessment(Result):
    """The `Scores` of `designed`, and of `random`, `everything` and `existing` or None."""

    def __str__(self) -> str:
        name = self.designed.name
        lines = [f"The {SCORE_NAMES[name]} on {self.basis}, with 95% intervals:"]
        for key, title in CONTENDERS.items():
            if scores := self.get(key):
                cost = scores.figures.get("mean_cost")
                count = f"{scores.count} measurement" + "s" * (scores.count != 1)
                size = f"cost {cost.value:.3g}" if cost else count
                lines.append(f"{title:<21}{size:>19}  {estimate_text(name, scores)}")
        figures = self.designed.figures
        rivals = [rival for rival in _RIVALS if rival in figures and name == "relative_error"]
        lines += [f"{_RIVALS[key]:<42}{estimate_text(name, figures[key])}" for key in rivals]
        if name in self.designed.unmeasured and "calendar_alone" not in rivals:
            lines.append(
                f"{'without measuring':<42}{figure_text(name, self.designed.unmeasured[name])}"
            )
        lines += [f"{subject}: {text}" for subject, text in self.differences().items()]
        if name == "balanced_accuracy":
            lines += self.designed.recall_lines()
        return "\n".join(lines + self.remarks)

    def differences(self) -> dict[str, str]:
        """How this design differs from the existing and the random one, on the same rows."""
        return {
            f"this design less {article}{CONTENDERS[key]}": difference_text(
                scores.name, scores.difference
            )
            for key, article in (("existing", ""), ("random", "a "))
            if (scores := self.get(key)) and scores.difference
        }


class Curve(Result):
    """`series` holds each design's points, which have `x`, `value`, `low` and `high`."""

    def __str__(self) -> str:
        lines = [f"The {SCORE_NAMES[self.score]} against {self.against}, on {self.basis}:"]
        for key, title in SERIES.items():
            for point in self.series.get(key, ()):
                lines.append(f"{title:<22}{point.x:>8g}  {estimate_text(self.score, point)}")
        if self.unmeasured is not None:
            lines.append(f"{'without measuring':<32}{figure_text(self.score, self.unmeasured)}")
        return "\n".join(filter(None, [*lines, self.verdict(), *self.remarks]))

    def verdict(self) -> str:
        """Whether the target is met, and by what; empty if there is none."""
        if self.target is None:
            return ""
        goal = f"The target {SCORE_NAMES[self.score]} of {figure_text(self.score, self.target)}"
        if self.smallest is None:
            return f"{goal} is not met with up to {self.series.designed[-1].x:g} {self.against}."
        unit = self.against[:-1] if self.smallest == 1 else self.against
        met = f"{goal} is met with {self.smallest:g} {unit}"
        if self.assured is None:
            return f"{met}, but within the margin of error."
        sure = f"; to be sure of it, take {self.assured:g}" * (self.assured > self.smallest)
        return f"{met}{sure}."

"""The options of sensors that no estimator has: times, a region that matters, models and bands."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

from fewsense import _core, _native
from fewsense.cli import catalogues, terminal
from fewsense.cli.columns import Columns
from fewsense.cli.samples import Samples
from fewsense.io import cells
from fewsense.io.files import blamed_on
from fewsense.io.variables import as_numbers, look_up

OPTIONS = [
    click.option(
        "--no-times", is_flag=True, help="Take each row alone, though the file has times."
    ),
    click.option(
        "--focus",
        metavar="COLUMNS[:FACTOR]",
        help="Only these columns' errors count; or they count FACTOR times as much as the others.",
    ),
    click.option(
        "--bands",
        metavar="WIDTHS",
        help="Choose among the sums of this many neighbouring columns, such as 5,10,20.",
    ),
]
MODEL_OPTIONS = [
    click.option("--modes", is_flag=True, help="DATA is mode shapes or a Jacobian, a row each."),
    click.option("--skip-modes", type=click.IntRange(0), help="Leave out the first few modes."),
    click.option("--variances", metavar="NAME_OR_FILE", help="The variance of each mode's amount."),
    click.option("--covariance", is_flag=True, help="DATA is the field's covariance."),
]


@dataclass
class FieldOptions:
    """The values of `OPTIONS` and `MODEL_OPTIONS`."""

    no_times: bool = False
    focus: str | None = None
    bands: str | None = None
    modes: bool = False
    skip_modes: int | None = None
    variances: str | None = None
    covariance: bool = False

    @classmethod
    def taken_from(cls, arguments: dict[str, Any]) -> "FieldOptions":
        own = cls(**{name: arguments.pop(name) for name in vars(cls()) if name in arguments})
        if own.modes and own.covariance:
            raise ValueError("give --modes or --covariance, not both")
        if not own.modes and (own.variances or own.skip_modes):
            raise ValueError("--variances and --skip-modes need --modes")
        return own

    def catalogue(self, reference: str | None, samples: Samples) -> Any:
        """What `--catalogue` or `--bands` gives, if either does."""
        if reference and self.bands:
            raise ValueError("give --catalogue or --bands, not both")
        if self.bands:
            return catalogues.bands(self.bands, samples.data)
        return catalogues.catalogue(reference, samples.data, samples.reading) if reference else None

    def weights(self, given: str | None, samples: Samples) -> Any:
        """Those given or else the cells' areas, times the focus."""
        columns = Columns(samples.data, samples.reading)
        weights: Any
        if given is not None:
            weights = (
                cells.number(given) if cells.is_number(given) else columns.numbers(given, False)
            )
        elif (weights := samples.data.layout.areas()) is not None:
            terminal.remark(["each cell counts by its area; --weights 1 makes them equal"])
        if not self.focus:
            return weights
        match = re.fullmatch(r"(.+):([\d.]+)", self.focus)
        factors = np.full(samples.data.values.shape[1], 1.0 if match else 0.0)
        factors[columns.find([match[1] if match else self.focus])] = float(match[2]) if match else 1
        return factors if weights is None else factors * weights

    def model_fitter(self, model: Any, samples: Samples) -> Callable[[], Any] | None:
        """What fits the estimator, if the data is a model."""
        if not self.modes and not self.covariance:
            return None
        if not hasattr(model, "fit_modes"):
            raise ValueError("--modes and --covariance rebuild a field: give no labels or targets")
        if self.covariance:
            return lambda: model.fit_covariance(samples.rows())
        variances, first = None, self.skip_modes or 0
        if self.variances:
            with blamed_on(samples.files):
                found = look_up(samples.data, self.variances, samples.reading)
                variances = as_numbers(found, self.variances)[first:]
        return lambda: model.fit_modes(samples.rows()[first:], variances)


def looks_like_a_model(design: _core.Design, samples: Samples) -> bool:
    """Whether a field's rows should not be scored as snapshots. Its design has said why."""
    if design.question != _core.Question.field or design.task.family != "sensors":
        return False
    with _native.running() as context:
        return _core.table_kind(_native.as_data(samples.data.values), context) != "snapshots"

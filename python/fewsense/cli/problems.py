"""From a family's options to its estimator and the data to fit it on."""

import inspect
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

import fewsense
from fewsense import _core
from fewsense.cli import options, terminal
from fewsense.cli.columns import Columns
from fewsense.cli.samples import Samples, read_samples
from fewsense.io import cells
from fewsense.io.files import FileError, blamed_on
from fewsense.io.spectra import read_spectra
from fewsense.io.variables import as_labels, as_numbers, look_up

#: Each family's summary, and its estimators by the option that chooses them.
FAMILIES = {
    "sensors": (
        "Single columns: pixels, probes, bands, genes or questions.",
        {"labels": "SensorClassifier", "targets": "SensorRegressor", "": "SensorReconstructor"},
    ),
    "counts": (
        "Sums over sets of columns: masks of words, or pools of genes.",
        {"labels": "CountClassifier", "": "CountTopics"},
    ),
    "spectra": (
        "Photons through the masks of a micromirror array.",
        {"": "SpectrumClassifier", "unmix": "SpectrumUnmixer"},
    ),
    "projections": (
        "Weighted sums of the columns.",
        {"labels": "ProjectionClassifier", "": "ProjectionReconstructor"},
    ),
}
_EPILOG = """COLUMNS are names, numbers from 0, ranges (Atr1..Atr9) or patterns (MT-*), between
commas; a place ("row 3, column 4"); a box (lat=-10..10,lon=120..180); or a file that lists them."""
_CASCADE = ("error_rate", "max_cost", "switch_cost")
_MOST_BACKGROUND = 1000  # times the signal; more is surely a file of raw counts
_SPECTRA_OPTIONS = [
    click.option("--unmix", is_flag=True, help="Measure the amounts in mixtures."),
    click.option("--crop", type=(float, float), metavar="LOW HIGH", help="The range to keep."),
    click.option("--bins", type=int, help="The number of equal bins to gather the counts in."),
]
_CLASS_OPTIONS = [
    click.option(
        "--class-names", metavar="NAMES", help="Names, or a variable of them, for numbered labels."
    ),
    click.option(
        "--no-labels", is_flag=True, help="Do not take a folder's subfolders for classes."
    ),
]


def family_command(family: str, base: click.Command) -> click.Command:
    """`base`, with the options of a family's estimators. Its callback gets the family first."""
    from fewsense.estimator import Designer

    summary, estimators = FAMILIES[family]
    classes = [getattr(fewsense, name) for name in estimators.values()]
    extras = [options.labels_option, options.groups_option]
    extras += [options.targets_option] if "targets" in estimators else []
    extras += _SPECTRA_OPTIONS if family == "spectra" else _CLASS_OPTIONS
    if family in ("sensors", "spectra"):
        extras.append(
            click.option(
                "--cascade", is_flag=True, help="Measure step by step, and stop when sure."
            )
        )
        classes.append(fewsense.Cascade)
    hidden = ["estimator", "verbose", "coordinates"]
    hidden += ["min_exposure"] if family == "sensors" else []
    count, *own = options.options_of([*classes, Designer], without=hidden)
    assert base.callback is not None
    command = click.Command(
        family, None, partial(base.callback, family), [count, *base.params], summary, _EPILOG
    )
    for declare in extras:
        declare(command)
    command.params += own
    return options.with_reading()(command)


def pose(family: str, paths: Sequence[Path], arguments: dict[str, Any]) -> tuple[Any, Samples]:
    """The unfitted estimator that the arguments ask for, and its samples."""
    unmix, stepwise = arguments.pop("unmix", False), arguments.pop("cascade", False)
    no_labels = arguments.pop("no_labels", False)
    spectra = None
    if family == "spectra":
        spectra = {name: arguments.pop(name) for name in ("crop", "bins")}
    samples = read_samples(paths, arguments, spectra)
    parameters = options.given(arguments)
    if no_labels or "n_topics" in parameters:
        samples.asked.pop("labels", None)
    estimators = FAMILIES[family][1]
    reason = "unmix" if unmix else next((key for key in estimators if key in samples.asked), "")
    estimator = getattr(fewsense, estimators[reason])

    own = {name: parameters.pop(name) for name in _CASCADE if name in parameters}
    accepted = inspect.signature(estimator).parameters
    if unknown := sorted(parameters.keys() - accepted.keys()):
        cause = (
            f"with --{reason}" if reason else f"without --{' or --'.join(filter(None, estimators))}"
        )
        raise ValueError(f"--{unknown[0].replace('_', '-')} does not apply to designs made {cause}")
    with blamed_on(samples.files):
        parameters = _converted(parameters, samples, spectral=spectra is not None)
    if samples.data.in_time_order and "time_ordered" in accepted:
        parameters.setdefault("time_ordered", True)
    model = estimator(**parameters)
    return fewsense.Cascade(model, **own) if stepwise or own else model, samples


def _converted(texts: dict[str, Any], samples: Samples, spectral: bool) -> dict[str, Any]:
    """Parameters as the estimators take them."""
    data, reading = samples.data, samples.reading
    columns = Columns(data, reading)

    def per_column(text: str) -> Any:
        if cells.is_number(text):
            return cells.number(text)
        if spectral:
            return _background(text, data.layout.axes[0].values, "photons" in texts)
        return as_numbers(look_up(data, text, reading, per="column"), text)

    def region(text: str) -> tuple[Any, ...]:
        if not (match := re.fullmatch(r"(.+):(\d*):(\d*)", text)):
            raise ValueError(
                f"--regions is {text!r}, but must be COLUMNS:LEAST:MOST, such as 0..9:1:3"
            )
        return columns.find([match[1]]), *(int(end) if end else None for end in match.groups()[1:])

    def selection(texts: Sequence[str]) -> list[int]:
        if spectral and ":" in "".join(texts):  # LOW:HIGH on the axis is a box
            box = rf"{data.layout.axes[0].name}=\1..\2"
            texts = [re.sub(r"^(.+):(.+)$", box, item) for item in options.split(texts)]
        return columns.find(texts)

    converters: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(options.COUNTS, _count),
        **dict.fromkeys(("include", "exclude"), selection),
        **dict.fromkeys(("costs", "noise", "background"), per_column),
        "column_groups": lambda text: as_labels(
            look_up(data, text, reading, per="column"), text
        ).tolist(),
        "regions": lambda texts: {text: region(text) for text in texts},
        "shares": lambda text: options.numbers(text, "--shares"),
        "amounts": lambda text: options.numbers(text, "--amounts"),
        "nuisance": lambda texts: list(options.split(texts)),
    }
    values = {
        name: converters[name](text) if name in converters else text for name, text in texts.items()
    }
    for name in texts.keys() & {"masks", "projections"}:
        values[name], shares = columns.table(texts[name])
        values.setdefault(f"n_{name}", len(values[name]))
        if spectral and shares is not None:
            values.setdefault("shares", shares)
    if "min_distance" in texts:
        values["coordinates"] = data.layout.coordinates()
        if values["coordinates"] is None:
            raise ValueError(
                "--min-distance needs the columns' places: give --shape or --coordinates"
            )
    return values


def _background(file: str, axis: list[float], is_relative: bool) -> Any:
    background = _core.mean_spectrum(read_spectra(file, axis=axis).values)
    if is_relative and sum(background) > _MOST_BACKGROUND:
        raise ValueError(
            f"with --photons, a background is a fraction of the whole signal, but {file} sums to "
            f"{sum(background):,.0f}; divide it by a reference's total, or design with --exposure"
        )
    return background


def _count(text: str) -> int | None:
    if not re.fullmatch(r"all|[-+]?\d+", text.lower()):
        raise ValueError(f"-n is {text!r}, but must be a whole number or 'all'")
    return None if text.lower() == "all" else int(text)


def existing_design(texts: Sequence[str], samples: Samples, of_sensors: bool) -> Any:
    """What `--existing` gives, as an assessment takes it."""
    if not texts:
        return None
    columns = Columns(samples.data, samples.reading)
    with blamed_on("--existing"):
        if of_sensors:
            return columns.find(texts)
        table, shares = columns.table(texts[-1])
    return table if shares is None else {"masks": table.astype(int), "shares": shares}


@contextmanager
def working(model: Any, samples: Samples) -> Iterator[None]:
    """Shows the model's progress, and puts the data's name on its refusals."""
    with terminal.progress() as verbose, warnings.catch_warnings():
        # A design keeps its own warnings, and `show` prints them.
        warnings.simplefilter("ignore", UserWarning)
        getattr(model, "estimator", model).verbose = verbose
        try:
            yield
        except ValueError as error:
            raise FileError(f"{samples.files}: {error}") from None

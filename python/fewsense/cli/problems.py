"""From a family's options to its estimator and the data to fit it on."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

import fewsense
from fewsense import _core
from fewsense._options import candidate_names
from fewsense.cli import fields, options, terminal
from fewsense.cli.columns import Columns
from fewsense.cli.samples import Samples, read_samples, times_of
from fewsense.cli.tasks import FAMILIES, click_option, declared, flag_of, tasks_of
from fewsense.io import Dataset, cells
from fewsense.io.files import FileError, blamed_on
from fewsense.io.pools import absent_text
from fewsense.io.spectra import read_spectra
from fewsense.io.variables import as_labels, per_sensor

_EPILOG = """COLUMNS are names, numbers from 0, ranges (Atr1..Atr9) or patterns (MT-*), between
commas; a place ("row 3, column 4"); a box (lat=-10..10,lon=120..180); or a file that lists them."""
_MOST_BACKGROUND = 1000  # times the signal; more is surely a file of raw counts
#: About how much genes' efficiencies differ between sequencing and a targeted assay.
_CELLS_EFFICIENCY_CV = 0.5
_PANEL_OPTION = click.option(
    "--panel", is_flag=True, help="Choose single columns, such as genes, in place of pools."
)
_SPECTRA_OPTIONS = [
    click.option("--unmix", is_flag=True, help="Measure the amounts in mixtures."),
    click.option("--crop", type=(float, float), metavar="LOW HIGH", help="The range to keep."),
    click.option("--bins", type=int, help="The number of equal bins to gather the counts in."),
]
_STRANGER_OPTION = click.option(
    "--stranger-rate",
    type=click.FloatRange(0.01, 0.8),
    help="Say what light names only this share of unknown substances.  [default: 0.1]",
)
_CLASS_OPTIONS = [
    click.option(
        "--class-names", metavar="NAMES", help="Names, or a variable of them, for numbered labels."
    ),
    click.option(
        "--no-labels", is_flag=True, help="Do not take a folder's subfolders for classes."
    ),
]
_RUNNING_OPTIONS = [
    click.option(
        "--random-state",
        "--seed",
        "random_state",
        type=int,
        help="The seed. One seed gives one design on any number of threads.  [default: 0]",
    ),
    click.option(
        "--n-threads",
        "--threads",
        "n_threads",
        type=int,
        help="Threads to use; all cores by default.",
    ),
    click.option(
        "--device",
        type=click.Choice(["cpu", "cuda"], case_sensitive=False),
        help="Where masks for counts are designed. Other work runs on the CPU.  [default: cpu]",
    ),
]


def family_command(family: str, base: click.Command, takes_models: bool = False) -> click.Command:
    """`base`, with the options of a family's tasks. Its callback gets the family first."""
    tasks = tasks_of(family)
    extras = [options.labels_option, options.groups_option]
    extras += [options.targets_option] if tasks.keys() & {"targets", "unmix"} else []
    extras += _SPECTRA_OPTIONS if family == "spectra" else [options.weight_option, *_CLASS_OPTIONS]
    extras += [_PANEL_OPTION] if family == "counts" else []
    if family == "sensors":
        extras += fields.OPTIONS + (fields.MODEL_OPTIONS if takes_models else [])
    if family == "spectra" and any(option.name == "assess" for option in base.params):
        extras.append(_STRANGER_OPTION)
    if "cascade" in tasks:
        extras.append(
            click.option(
                "--cascade", is_flag=True, help="Measure step by step, and stop when sure."
            )
        )
    count, *own = map(click_option, declared(tasks.values()).values())
    assert base.callback is not None
    command = click.Command(
        family,
        None,
        partial(base.callback, family),
        [count, *base.params],
        FAMILIES[family],
        _EPILOG,
    )
    for declare in extras:
        declare(command)
    command.params += own
    for declare in _RUNNING_OPTIONS:
        declare(command)
    return options.with_reading()(command)


def pose(
    family: str, paths: Sequence[Path], arguments: dict[str, Any], extra: fields.FieldOptions
) -> tuple[Any, Samples]:
    """The unfitted estimator that the arguments ask for, and its samples."""
    from fewsense.estimator import estimator_class

    unmix, stepwise = arguments.pop("unmix", False), arguments.pop("cascade", False)
    no_labels = arguments.pop("no_labels", False)
    if arguments.pop("panel", False):
        if arguments["max_columns_per_mask"] not in (None, 1):
            raise ValueError("--panel has one column in each mask: drop --max-columns-per-mask")
        arguments["max_columns_per_mask"] = 1
    spectra = None
    if family == "spectra":
        spectra = {name: arguments.pop(name) for name in ("crop", "bins")}
    samples = read_samples(paths, arguments, spectra, family=family)
    parameters = options.given(arguments)
    if "gene_id" in samples.data.variables:
        parameters = _for_cells(family, parameters)
    tasks = tasks_of(family)
    specs = {name: first for name, (first, *_) in declared(tasks.values()).items()}
    roles = {name: specs[name].role for name in parameters if name in specs}
    if no_labels or "outputs" in roles.values():
        samples.asked.pop("labels", None)
    flags = [flag for flag in tasks if flag not in ("", "cascade")]
    unmix |= family == "spectra" and "targets" in samples.asked
    reason = "unmix" if unmix else next((flag for flag in flags if flag in samples.asked), "")
    task = tasks[reason]

    own = {name: parameters.pop(name) for name, role in roles.items() if role == "stopping"}
    if unknown := sorted(roles.keys() - own.keys() - {option.name for option in task.options}):
        cause = f"with --{reason}" if reason else f"without --{' or --'.join(flags)}"
        raise ValueError(f"{flag_of(unknown[0])} does not apply to designs made {cause}")
    with blamed_on(samples.files):
        parameters |= _converted(task, parameters, samples, extra)
    if any(option.form == "duration" for option in task.options):
        wanted = not extra.no_times and parameters.get("time_ordered") is not False
        samples.uses_times = wanted and _is_a_series(samples)
    if family == "spectra":
        axis = samples.data.layout.axes[0]
        usual = {"axis": axis.values, "axis_unit": axis.units or None}
        parameters = usual | ({"amount_unit": "references"} if unmix else {}) | parameters
    model = estimator_class(task.name)(**parameters)
    return fewsense.Cascade(model, **own) if stepwise or own else model, samples


def _for_cells(family: str, parameters: dict[str, Any]) -> dict[str, Any]:
    """The parameters for a file of cells, whose genes will be read on another platform."""
    if family == "sensors":
        terminal.remark(
            [
                "for a gene panel use `fewsense design counts --panel`. Sensors are scored on "
                "these very values, which an assay of a few genes does not give"
            ]
        )
    if family != "counts" or "efficiency_cv" in parameters:
        return parameters
    terminal.remark(
        [
            f"using --efficiency-cv {_CELLS_EFFICIENCY_CV}, as another platform detects each gene "
            "more or less well than this one; give 0 if the assay is the same"
        ]
    )
    return parameters | {"efficiency_cv": _CELLS_EFFICIENCY_CV}


def _is_a_series(samples: Samples) -> bool:
    """Whether the rows have times, which are not merely a year or a batch that many share."""
    times = times_of(samples.data, samples.data.layout)
    steps = np.empty(0) if times is None else np.diff(times.values)
    return bool(2 * (np.abs(steps) > 0).sum() > len(steps))


def _converted(
    task: _core.Task, texts: dict[str, Any], samples: Samples, extra: fields.FieldOptions
) -> dict[str, Any]:
    """Parameters as the estimators take them."""
    data, reading = samples.data, samples.reading
    of_form = {option.form: option.name for option in task.options}
    values: dict[str, Any] = {}
    if name := of_form.get("importance"):
        values[name] = extra.weights(texts.get(name), samples)
    elif extra.focus:
        raise ValueError("--focus applies only to designs that rebuild whole rows")
    if name := of_form.get("units"):
        values[name] = _units(texts.get(name), samples)
    if (name := of_form.get("catalogue")) and (
        catalogue := extra.catalogue(texts.get(name), samples)
    ) is not None:
        values[name] = catalogue
        # The limits then speak of its candidates.
        data = Dataset(np.zeros((1, len(catalogue))), candidate_names(catalogue) or None)
    columns, spectral = Columns(data, reading), task.family == "spectra"

    def per_column(text: str) -> Any:
        if cells.is_number(text):
            return cells.number(text)
        if spectral:
            return _background(text, data.layout.axes[0].values, "photons" in texts)
        return columns.numbers(text, are_shared=text == texts.get("costs"))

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

    converters: dict[str, Callable[[Any], object]] = {
        "columns": selection,
        "per_column": per_column,
        "spectrum": per_column,
        "devices": lambda text: as_labels(per_sensor(data, text, reading)[0], text).tolist(),
        "per_class": _class_weights,
        "regions": lambda texts: {text: region(text) for text in texts},
        "names": lambda texts: list(options.split(texts)),
    }
    of_role = {option.role: option.name for option in task.options}
    if samples.data.in_time_order and "time_order" in of_role:
        values[of_role["time_order"]] = texts.get(of_role["time_order"], True)
    if data.devices and "devices" in of_form:
        values[of_form["devices"]] = data.devices
    for option in task.options:
        name, text = option.name, texts.get(option.name)
        if text is None:
            continue
        if option.role == "size":
            values[name] = _count(text)
        elif name == "include" and texts.get("max_columns_per_mask") == 1:
            values[name], absent = columns.find_present(text)
            terminal.remark([absent_text(absent)] if absent else [])
        elif option.form in converters:
            values[name] = converters[option.form](text)
        elif option.form in ("numbers", "shares"):
            values[name] = options.numbers(text, flag_of(name))
        elif option.form in ("masks", "weights"):
            values[name], shares = columns.table(text)
            values.setdefault(of_role["size"], len(values[name]))
            if "shares" in of_form and shares is not None:
                values.setdefault(of_form["shares"], shares)
        elif option.form == "distance":
            values[of_form["places"]] = places = data.layout.coordinates()
            if places is None:
                raise ValueError(
                    f"{flag_of(name)} needs the columns' places: give --shape or --coordinates"
                )
    return values


def _units(text: str | None, samples: Samples) -> Any:
    """A variable or file of them, one name for all, or else what the file says."""
    if text is None:
        return samples.data.layout.unit_names()
    if text in samples.data.variables or Path(text.rpartition(":")[0] or text).is_file():
        return as_labels(per_sensor(samples.data, text, samples.reading)[0], text).tolist()
    return options.split([text])


def _background(file: str, axis: list[float], is_relative: bool) -> Any:
    background = _core.mean_spectrum(read_spectra(file, axis=axis).values)
    if is_relative and sum(background) > _MOST_BACKGROUND:
        raise ValueError(
            f"with --photons, a background is a fraction of the whole signal, but {file} sums to "
            f"{sum(background):,.0f}; divide it by a reference's total, or design with --exposure"
        )
    return background


def _class_weights(text: str) -> str | dict[str, float]:
    if text == "balanced":
        return text
    pairs = [item.rpartition("=") for item in options.split([text])]
    if not all(name and cells.is_number(weight) for name, _, weight in pairs):
        raise ValueError(f"the classes' weights are {text!r}, but must be like spam=5,ham=1")
    return {name.strip(): float(weight) for name, _, weight in pairs}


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

"""Limits always hold, and impossible ones are refused by name."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewsense as fs
from sensor_examples import DESIGNED, METHODS, classes, field

N_COLUMNS = 10
columns = st.lists(st.integers(0, N_COLUMNS - 1), unique=True)


def one_a_column(values):
    return st.lists(values, min_size=N_COLUMNS, max_size=N_COLUMNS)


@st.composite
def limits(draw):
    region = st.tuples(columns, st.integers(0, 2), st.none() | st.integers(1, 3))
    parts = [
        {"include": columns.map(lambda c: c[:2])},
        {"exclude": columns.map(lambda c: c[-2:])},
        {"costs": one_a_column(st.integers(0, 5)), "budget": st.integers(2, 14)},
        {"column_groups": one_a_column(st.integers(0, 7))},
        {"regions": st.lists(region, min_size=1, max_size=3)},
        {
            "coordinates": one_a_column(st.tuples(st.integers(0, 6), st.integers(0, 6))),
            "min_distance": st.integers(1, 3),
        },
    ]
    chosen = {k: draw(v) for part in parts if draw(st.booleans()) for k, v in part.items()}
    counts = st.integers(1, 5) | st.none() if "budget" in chosen else st.integers(1, 5)
    return chosen | {"n_sensors": draw(counts)}


def keeps(sensors, options):
    device = options.get("column_groups", range(N_COLUMNS))
    devices = {device[j] for j in sensors}
    places = np.array(options.get("coordinates", np.zeros((N_COLUMNS, 1))))
    return (
        sorted(sensors) == [j for j in range(N_COLUMNS) if device[j] in devices]
        and options["n_sensors"] in (None, len(devices))
        and set(options.get("include", ())) <= set(sensors)
        and not set(options.get("exclude", ())) & set(sensors)
        and sum(options.get("costs", [0] * N_COLUMNS)[j] for j in sensors)
        <= options.get("budget", 0)
        and all(
            least <= len(devices & {device[j] for j in members}) <= (most or N_COLUMNS)
            for members, least, most in options.get("regions", ())
        )
        and all(
            np.linalg.norm(places[a] - places[b]) >= options.get("min_distance", 0)
            for a, b in combinations(sensors, 2)
            if device[a] != device[b]
        )
    )


@settings(max_examples=100)
@given(limits(), st.sampled_from(METHODS))
def test_generated_limits_hold_or_are_truly_impossible(options, estimator_and_method):
    estimator, method = estimator_and_method
    X, y = classes(24)
    model = estimator(method=method, **options)
    try:
        sensors = model.fit(X[:, :N_COLUMNS], y).sensors_.tolist()
    except ValueError as error:
        refusal = str(error)
    else:
        assert keeps(sensors, options)
        return
    assert any(name in refusal for name in options)
    subsets = (s for n in range(N_COLUMNS) for s in combinations(range(N_COLUMNS), n + 1))
    assert not any(keeps(subset, options) for subset in subsets), refusal


@pytest.mark.parametrize(("estimator", "method"), METHODS)
def test_limits_hold_on_a_table_too_wide_to_search_whole(estimator, method):
    X, y = classes(30, 30_000)
    costs = np.random.default_rng(0).uniform(1, 10, 30_000)
    model = estimator(
        8,
        method=method,
        include=[17],
        exclude=[3],
        costs=costs,
        budget=20,
        regions={"east": (range(29_000, 29_400), 2, 3), "west": (range(15_000), None, 2)},
        coordinates=np.arange(30_000),
        min_distance=100,
    )
    sensors = model.fit(X, y).sensors_
    assert len(sensors) == 8
    assert sensors[0] == 17
    assert costs[sensors].sum() <= 20
    assert 2 <= np.sum((sensors >= 29_000) & (sensors < 29_400)) <= 3
    assert np.sum(sensors < 15_000) <= 2
    assert np.diff(np.sort(sensors)).min() >= 100


@pytest.mark.parametrize(("estimator", "method"), DESIGNED)
def test_whole_devices_are_chosen(estimator, method):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(120, 2))
    X = rng.normal(size=(120, 2000))
    X[:, 400:500] += hidden[:, :1]
    X[:, 1300:1400] += hidden[:, 1:]
    model = estimator(2, method=method, column_groups=np.arange(2000) // 100)
    model.fit(X, hidden.sum(axis=1) > 0)
    assert sorted(model.sensors_) == [*range(400, 500), *range(1300, 1400)]


def test_a_budget_buys_several_cheap_sensors_before_one_dear_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6))
    y = X @ [1.3, 1, 1, 1, 0, 0]
    model = fs.SensorRegressor(costs=[3, 1, 1, 1, 1, 1], budget=3).fit(X, y)
    assert set(model.sensors_) == {1, 2, 3}
    y = X @ [2, 1, 1, 1, 0, 0]
    assert model.fit(X, y).sensors_.tolist() == [0]


@pytest.mark.parametrize("method", ["auto", "qr"])
def test_new_sensors_are_chosen_given_those_installed(method):
    X = np.repeat(np.random.default_rng(0).normal(size=(100, 4)) * [5, 4, 3, 1], 10, axis=1)
    model = fs.SensorReconstructor(5, method=method, include=[0, 10, 20]).fit(X)
    assert model.sensors_[:3].tolist() == [0, 10, 20]
    assert model.sensors_[3] >= 30
    assert model.gains_[3] > 0.01
    assert model.gains_[4] == 0
    assert model.gains_.sum() == pytest.approx(1, abs=1e-3)


def test_limits_may_name_columns_and_survive_saving(tmp_path):
    table = pd.DataFrame(field(50, 6), columns=list("abcdef"))
    model = fs.SensorReconstructor(
        2,
        exclude=table.columns == "f",
        costs=pd.Series({"f": 1, "e": 9, "d": 1, "c": 1, "b": 1, "a": 1}),
        budget=3,
        column_groups={"pair": ["a", "b"]},
        regions={"left": (["a"], 1, None), "middle": (["c"], 0, 0)},
    )
    assert sorted(model.fit(table).get_feature_names_out()) == ["a", "b", "d"]
    model.save(tmp_path / "design.json")
    refitted = fs.load(tmp_path / "design.json").fit(table)
    np.testing.assert_array_equal(refitted.sensors_, model.sensors_)


ROW = np.arange(30.0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_sensors": -1}, "n_sensors is -1"),
        ({"n_sensors": 2.5}, "n_sensors"),
        ({"n_sensors": 31}, "n_sensors is 31, but the data has only 30"),
        ({"include": ["nowhere"]}, "include names 'nowhere'"),
        ({"exclude": [30]}, "exclude names column 30"),
        ({"include": [1], "exclude": [1]}, "include and exclude both name 'c1'"),
        ({"include": range(6)}, "n_sensors is 5, but include names 6"),
        ({"exclude": range(27)}, "only 3 are left after exclude"),
        ({"costs": np.where(ROW == 4, np.nan, 1), "budget": 9}, "costs has NaN for 'c4'"),
        ({"costs": -ROW, "budget": 9}, "costs has -1 for 'c1'"),
        ({"costs": [1, 2]}, "2 costs for 30 columns"),
        ({"costs": {"c0": 1}}, "costs has no value for 'c1'"),
        ({"budget": 3}, "budget needs costs"),
        ({"costs": ROW, "budget": 9}, "n_sensors=5, costs with budget=9$"),
        ({"regions": [([0, 1], 5, None)]}, r"regions\[0\] must hold at least 5 .* only 2"),
        ({"regions": [[0, 1]]}, r"each must be \(columns, least, most\)"),
        (
            {"regions": {"a": (range(9), 3), "b": (range(9, 18), 3), "c": ([20], 0, 1)}},
            r"n_sensors=5, at least 3 in regions\['a'\], at least 3 in regions\['b'\]$",
        ),
        ({"min_distance": 1}, "min_distance needs coordinates"),
        ({"coordinates": ROW, "min_distance": 8}, "n_sensors=5, min_distance=8$"),
        ({"coordinates": ROW, "min_distance": 2, "include": [4, 5]}, "include, min_distance=2$"),
        ({"column_groups": ROW // 10}, "it counts devices, and there are only 3"),
        ({"column_groups": [[0, 1], [1, 2]]}, "column_groups names 'c1' twice"),
        ({"noise": -1}, "noise is -1"),
        ({"method": "qr"}, "method.*sspoc"),
    ],
)
def test_bad_limits_are_refused_by_name(options, message):
    X, y = classes(24)
    table = pd.DataFrame(X, columns=[f"c{j}" for j in range(30)])
    with pytest.raises(ValueError, match=message):
        fs.SensorClassifier(**{"n_sensors": 5} | options).fit(table, y)

"""Panels and pools of genes, on an assay that differs from the examples."""

import json
from itertools import combinations

import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import fewsense as fs
from fewsense.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*still improving")
PANEL = {"max_columns_per_mask": 1}
TYPES = np.array(["B", "NK", "T", "monocyte"])
PROFILES = np.random.default_rng(99).gamma(1, 2, 80) * np.random.default_rng(98).gamma(
    2, 1 / 2, (4, 80)
)


def cells(n_cells=600, depth=1.0, spread=0.0, seed=0, profiles=PROFILES):
    rng = np.random.default_rng(seed)
    y = np.arange(n_cells) % len(profiles)
    rates = depth * profiles[y] * rng.gamma(8, 1 / 8, (n_cells, 1))
    counts = rng.poisson(rates * rng.lognormal(0, spread, rates.shape))
    return pd.DataFrame(counts).add_prefix("g"), TYPES[y]


def genes(model):
    return model.pools()["column"].tolist()


@pytest.fixture(scope="module")
def panel():
    return fs.CountClassifier(12, efficiency_cv=0.5, **PANEL).fit(*cells())


def test_a_panel_is_as_good_as_the_best_that_enumeration_finds():
    profiles = PROFILES[:3, :10]
    (X, y), (fresh, truth) = cells(900, profiles=profiles), cells(4000, seed=1, profiles=profiles)
    counts = fresh.to_numpy()

    def bayes_accuracy(columns):
        read, rates = counts[:, columns], profiles[:, columns]
        scores = read @ np.log(rates).T - (read.sum(1)[:, None] + 8) * np.log(8 + rates.sum(1))
        return np.mean(TYPES[scores.argmax(1)] == truth)

    best = max(bayes_accuracy(list(columns)) for columns in combinations(range(10), 3))
    model = fs.CountClassifier(3, **PANEL).fit(X, y)
    assert bayes_accuracy(model.masks_.argmax(1)) > best - 0.02
    assert model.score(fresh, truth) > best - 0.05


@pytest.mark.parametrize("depth", [0.02, 0.2, 1, 5, 300])
@pytest.mark.parametrize("kind", ["panel", "pools", "every column"])
def test_any_depth_is_believed_and_gets_honest_probabilities(kind, depth, panel, request):
    model = panel if kind == "panel" else request.getfixturevalue(kind.replace(" ", "_"))
    fresh, truth = cells(2000, depth, spread=0.5 * (kind == "panel"), seed=1)
    readings = model.transform(fresh)
    assert not model.suspects(readings).any()
    assert model.recognises(readings).mean() > 0.98
    accuracy = model.score(fresh, truth)
    assert model.decode_proba(readings).max(1).mean() < accuracy + 0.05
    assert accuracy > (0.9 if depth >= 1 else 0.6 if depth > 0.1 else 0.3)


@pytest.fixture(scope="module")
def pools():
    return fs.CountClassifier(4).fit(*cells())


@pytest.fixture(scope="module")
def every_column():
    return fs.CountClassifier(None).fit(*cells())


def test_the_accuracy_at_other_depths_is_that_of_fresh_cells(panel):
    by_depth = panel.summary_.counts.by_depth
    for depth, accuracy in zip(by_depth.depths, by_depth.accuracies, strict=True):
        assert accuracy == pytest.approx(panel.score(*cells(3000, depth, 0.5, seed=1)), abs=0.05)


def test_a_spread_of_efficiencies_turns_the_choice_from_small_changes_in_bright_genes():
    bright, marker = np.tile([[200, 300], [300, 200]], 4), np.tile([[3, 0.5], [0.5, 3]], 4)
    profiles = np.c_[bright, marker, np.full((2, 200), 0.5)]
    shifted = cells(2000, spread=0.6, seed=1, profiles=profiles)
    plain, robust = (
        fs.CountClassifier(8, efficiency_cv=cv, **PANEL).fit(*cells(profiles=profiles))
        for cv in (0, 0.6)
    )
    assert robust.score(*shifted) > max(0.93, plain.score(*shifted) + 0.03)


def test_with_groups_a_gene_that_holds_across_donors_is_preferred():
    rng = np.random.default_rng(0)
    donor = np.arange(2000) % 2
    y = donor ^ (rng.random(2000) < 0.04)
    rates = np.full((2000, 60), 8.0)
    rates[y == 1, 0] *= 2.2
    rates[donor == 1, 1] *= 4
    X, model = rng.poisson(rates), fs.CountClassifier(3, include=[6, 7], **PANEL)
    assert genes(model.fit(X, y))[2] == "x1"
    batches = donor + 2 * (np.arange(2000) // 500)
    assert genes(model.fit(X, y, groups=batches))[2] == "x0"


def test_no_place_goes_to_a_copy_or_to_a_gene_seen_in_a_handful_of_cells():
    X, y = cells(profiles=np.array([[8, 2, 5, 5, 5], [1, 4, 5, 5, 5]]))
    X["copy"], X["rare"] = X["g0"], np.where((np.arange(600) < 10) & (y == "B"), 500, 0)
    chosen = genes(fs.CountClassifier(4, **PANEL).fit(X, y))
    assert len({"g0", "copy"} & set(chosen)) == 1
    assert "g1" in chosen
    assert "rare" not in chosen


@pytest.mark.parametrize("method", ["auto", "gradient", "random"])
def test_masks_that_could_only_be_empty_or_copies_are_left_out(method):
    X, y = cells(80, profiles=PROFILES[:, :2])
    with pytest.warns(UserWarning, match="only [23] masks, not 6"):
        masks = fs.CountClassifier(6, method=method).fit(X, y).masks_
    assert masks.any(1).all()
    assert len(np.unique(masks, axis=0)) == len(masks)


@settings(max_examples=25)
@given(
    st.sampled_from([fs.CountClassifier, lambda n, **options: fs.CountTopics(n, 3, **options)]),
    st.sampled_from(["auto", "random"]),
    st.sampled_from([1, 3, None]),
    st.none() | st.floats(0.5, 20),
    st.none() | st.floats(1, 20),
    st.sets(st.integers(0, 11), max_size=2),
)
@pytest.mark.filterwarnings("ignore:there are only")
def test_budgets_hold_or_are_refused(estimator, method, per_mask, most, budget, include):
    X, y = cells(40, profiles=PROFILES[:, :12])
    means, costs = X.mean().to_numpy(), 1 + np.arange(12) % 3
    limits = {"max_mean_count": most, "costs": costs, "budget": budget, "include": include}
    model = estimator(3, method=method, max_columns_per_mask=per_mask, **limits)
    try:
        uses = model.fit(X, y).masks_.sum(0)
    except ValueError as error:
        assert str(error).startswith(("max_mean_count is", "budget is"))  # noqa: PT017
        assert (most or 99) < np.sort(means)[-3:].sum() or (budget or 99) < 9
        return
    assert uses[list(include)].all()
    assert means @ uses <= (most or np.inf) + 1e-9
    assert costs @ (uses > 0) == model.summary_.counts.cost <= (budget or np.inf) + 1e-9
    assert per_mask != 1 or (uses.max(), uses.sum()) == (1, 3)


@pytest.mark.parametrize("options", [PANEL, {}])
def test_a_limit_on_the_counts_is_spent_on_the_genes_that_tell_most_for_theirs(options):
    profiles = np.array([[60, 10, 3, 0.05, 0.1, 0.1], [10, 60, 0.05, 3, 0.1, 0.1]])
    model = fs.CountClassifier(2, max_mean_count=5, **options).fit(*cells(profiles=profiles))
    assert {"g2", "g3"} <= set(genes(model))


def test_without_a_number_the_budget_buys_single_genes():
    model = fs.CountClassifier(None, costs=0.1, budget=3).fit(*cells())
    assert model.masks_.shape[0] == model.masks_.sum() == 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 3}, "budget needs costs"),
        ({"costs": [1, 2]}, "2 costs for 80 columns"),
        ({"costs": np.where(np.arange(80) == 7, np.nan, 1)}, "costs has nan for 'g7'"),
        ({"costs": 2, "budget": 7}, "budget is 7, but the 4 cheapest"),
        ({"max_mean_count": 0.01}, "max_mean_count is 0.01, but the 4 faintest"),
        ({"masks": np.ones((1, 80)), "max_mean_count": 9}, "break max_mean_count"),
        ({"efficiency_cv": -1}, "efficiency_cv is -1"),
        ({"include": ["CD4"], **PANEL}, "include names 'CD4'"),
    ],
)
def test_bad_limits_are_named(options, cause):
    with pytest.raises(ValueError, match=f"(?i){cause}"):
        fs.CountClassifier(4, **options).fit(*cells(60))


def test_a_base_panel_is_added_to_without_the_genes_that_the_reference_lacks():
    with pytest.warns(UserWarning, match="2 that the data lacks.*: CD4, XIST"):
        model = fs.CountClassifier(6, include=["g3", "CD4", "g1", "XIST"], **PANEL).fit(*cells())
    assert genes(model)[:2] == ["g3", "g1"]
    assert len(set(genes(model))) == 6


def test_a_panel_reads_its_genes_by_name(panel):
    fresh, _ = cells(50, seed=1)
    assert panel.get_feature_names_out().tolist() == genes(panel)
    np.testing.assert_array_equal(panel.decode(fresh[genes(panel)[::-1]]), panel.predict(fresh))
    with pytest.raises(ValueError, match="no column"):
        panel.decode(fresh[genes(panel)].add_suffix("?"))


def test_each_gene_is_described():
    profiles = np.array([[9, 0.1, 5], [0.1, 0.1, 5], [6, 3, 5]])
    X, y = cells(profiles=np.c_[profiles, 30 - profiles.sum(1)])
    table = fs.CountClassifier(3, include=[0, 1, 2], **PANEL).fit(X, y).pools()
    np.testing.assert_allclose(table["mean_count"], X.mean()[:3])
    np.testing.assert_allclose(table["share_detected"], (X > 0).mean()[:3])
    assert table["high_in"].tolist() == ["B; T", "T", ""]


def test_a_panel_for_variation_recovers_the_topics_under_other_efficiencies():
    rng = np.random.default_rng(0)
    topics = np.c_[np.repeat(np.eye(3), 4, axis=1) / 20, rng.dirichlet(np.full(20, 50), 3) * 0.8]
    amounts = rng.gamma(0.5, 400, (1000, 3))
    model = fs.CountTopics(6, 3, efficiency_cv=0.5, **PANEL).fit(rng.poisson(amounts @ topics))
    assert sorted({column // 4 for column in model.masks_.argmax(1)}) == [0, 1, 2]
    found = model.predict(rng.poisson(amounts @ topics * rng.lognormal(0, 0.5, 32) / 5))
    assert np.corrcoef(amounts.T, found.T)[:3, 3:].max(1).min() > 0.85


def test_topics_that_the_data_does_not_support_are_marked():
    rng = np.random.default_rng(0)
    shapes = rng.dirichlet(np.full(3000, 0.02), 2)
    model = fs.CountTopics(None, 20).fit(rng.poisson(300 * shapes[np.arange(60) % 2]))
    is_uniform = model.components_.max(1) < 1.01 / 3000
    assert is_uniform.any()
    np.testing.assert_array_equal(model.used_topics_, ~is_uniform)
    assert [bool(words) for words in model.top_words()] == model.used_topics_.tolist()


def test_the_command_line_designs_a_panel_from_a_cells_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = cells(300)
    with h5py.File("cells.h5ad", "w") as file:
        file["X"], file["layers/counts"] = np.log1p(X), X
        for group, index in (("obs", X.index), ("var", X.columns)):
            file[f"{group}/_index"] = np.array(index.astype(str), "S")
            file[group].attrs.update({"_index": "_index", "column-order": []})
        file["obs/type"], file["obs"].attrs["column-order"] = y.astype("S"), ["type"]
    (tmp_path / "base.txt").write_text("G3\nCD4\ng1\nXIST\n")

    def run(command):
        result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    data = "cells.h5ad --labels type --no-assess"
    made = run(f"design counts {data} --panel -n 6 --include base.txt -o panel.json")
    for said in ("reading counts", "--efficiency-cv 0.5", "left out: CD4, XIST"):
        assert said in made.stderr
    assert "of another depth" in made.stdout
    assert "\ng3 " in made.stdout
    assert fs.load("panel.json").efficiency_cv == 0.5
    run("export panel.json -o panel.csv")
    table = pd.read_csv("panel.csv")
    assert list(table) == ["mask", "name", "mean_count", "share_detected", "high_in"]
    assert table["name"].tolist()[:2] == ["g3", "g1"]
    again = run(f"design counts {data} --masks panel.csv --json -o again.json")
    listed = json.loads(again.stdout)["measurements"]
    assert [row["holds"][0] for row in listed] == table["name"].tolist()
    run("report panel.json -o panel.html")
    assert "High in" in (tmp_path / "panel.html").read_text()
    assert "design counts --panel" in run(f"design sensors {data} -n 2 -o sensors.json").stderr

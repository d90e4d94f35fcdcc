import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn.base import clone

import fewsense as fs
from fewsense.datasets import synthetic_raman

DEMO = synthetic_raman()
NAMES = np.array(DEMO.names)
SHAPES = DEMO.values / DEMO.values.sum(axis=1, keepdims=True)
BACKGROUND = np.full(SHAPES.shape[1], 0.5 / SHAPES.shape[1])
ignore_confusion = pytest.mark.filterwarnings("ignore:this design cannot tell apart")
pytestmark = pytest.mark.filterwarnings("ignore:many samples")


def designed(n_masks=4, **options):
    options = {"photons": 100, "background": BACKGROUND, "closed_set": True} | options
    return fs.SpectrumClassifier(n_masks, **options).fit(DEMO.values, NAMES, axis=DEMO.axis)


@pytest.fixture(scope="module")
def model():
    return designed()


def mean_counts(model, shapes=SHAPES):
    """The instrument, written independently: the counts from light, and the dark counts."""
    facing = np.vstack([model.masks_, 1 - model.masks_][: 1 + model.two_detectors])
    exposures = model.photons * np.resize(model.shares_, len(facing))
    light = (shapes + BACKGROUND) @ np.where(facing, 1, model.leakage).T
    return light * exposures, model.dark * exposures


def draw(model, n, brightness, shapes=SHAPES):
    light, dark = mean_counts(model, shapes)
    rows = np.arange(n) % len(shapes)
    return np.random.default_rng(0).poisson(
        np.reshape(brightness, (-1, 1)) * light[rows] + dark
    ), rows


def gamma(cv, n):
    return np.random.default_rng(1).gamma(cv**-2, cv**2, n) if cv else np.ones(n)


INSTRUMENTS = [
    {"brightness_cv": 0.3},
    {"brightness_cv": 0.0, "dark": 0.05},
    {"brightness_cv": 0.5, "dark": 0.1, "leakage": 0.03, "two_detectors": True},
    {"brightness_cv": 1.0, "dark": 0.5, "photons": 400},
    {"brightness_cv": 0.3, "dark": 0.1, "photons": 40},
]


@ignore_confusion
@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_the_decoder_is_the_posterior_and_its_error_is_as_predicted(instrument):
    model, cv, n = designed(**instrument), instrument["brightness_cv"], 30_000
    light, dark = mean_counts(model)
    np.testing.assert_allclose(model.transform(DEMO.values), light + dark)
    counts, rows = draw(model, n, gamma(cv, n))
    error = np.mean(model.decode(counts) != NAMES[rows])
    assert error > 0.002
    assert model.error_rate_ == pytest.approx(error, abs=5 * np.sqrt(error / n))

    grid = np.geomspace(1e-6, 20, 1000) if cv else np.ones(1)
    prior = stats.gamma.logpdf(grid, cv**-2, scale=cv**2) + np.log(grid) if cv else 0
    counts = counts[:30].astype(float)
    counts[::3, 1] = np.nan
    terms = stats.poisson.logpmf(counts[:, None, None], light[:, None] * grid[:, None] + dark)
    exact = special.softmax(special.logsumexp(np.nansum(terms, axis=3) + prior, axis=2), axis=1)
    np.testing.assert_allclose(model.decode_proba(counts), exact, atol=2e-4)


def test_the_photons_for_an_error_give_that_error(model):
    photons = model.photons_for_error(0.03)
    rerun = designed(photons=photons, masks=model.masks_, shares=model.shares_)
    counts, rows = draw(rerun, 60_000, gamma(0.1**0.5, 60_000))
    assert np.mean(rerun.decode(counts) != NAMES[rows]) == pytest.approx(0.03, abs=0.003)
    assert model.expected_error(photons=photons) == pytest.approx(0.03, abs=0.002)


@ignore_confusion
def test_designs_rank_between_random_masks_and_the_ideal_spectrometer(model):
    ideal, recipe, random = designed(None), designed(method="gradient"), designed(method="random")
    assert ideal.error_rate_ < model.error_rate_ < recipe.error_rate_ < 0.1 < random.error_rate_
    assert random.masks_.mean() == pytest.approx(0.1, abs=0.03)
    assert ideal.transform(DEMO.values).shape == DEMO.values.shape


def test_the_ideal_spectrometer_is_simulated_rightly():
    ideal = designed(None, photons=8, brightness_cv=0)
    rows = np.arange(7000) % 7
    counts = np.random.default_rng(0).poisson(8 * (SHAPES + BACKGROUND)[rows])
    assert np.mean(ideal.decode(counts) != NAMES[rows]) == pytest.approx(
        ideal.error_rate_, abs=0.015
    )


@ignore_confusion
def test_scarce_photons_do_not_spoil_the_masks(model):
    assert designed(photons=15).error_rate_ < model.expected_error(photons=15) + 0.01


@pytest.mark.parametrize("brightness", [0.2, 5, 40])
def test_an_unplanned_brightness_is_read_from_the_ratios(brightness):
    model = designed(photons=1500)
    counts, rows = draw(model, 7000, brightness)
    assert np.mean(model.decode(counts) == NAMES[rows]) > 0.995


def test_counts_that_fit_no_reference_are_flagged():
    model = fs.SpectrumClassifier(5, photons=20_000, background=BACKGROUND).fit(
        SHAPES[1:], NAMES[1:]
    )
    counts, rows = draw(model, 700, 1.0)
    np.testing.assert_array_equal(model.recognises(counts), rows > 0)
    assert set(model.decode(counts[rows == 0])) == {None}
    assert model.decode_proba(counts[rows == 0]).max() < 0.2
    assert model.decode(np.zeros((1, 5)))[0] is None


@ignore_confusion
def test_dim_samples_are_not_flagged_where_the_stated_spread_expects_them():
    model = designed(photons=1e6, brightness_cv=2)
    counts = draw(model, 2000, gamma(2, 2000))[0]
    np.testing.assert_array_equal(model.recognises(counts), counts.any(axis=1))


def test_a_slightly_miscalibrated_instrument_is_not_flagged():
    model = designed(photons=1e8)
    assert list(model.decode(model.transform(SHAPES) * [1.02, 0.98, 1, 1.01])) == list(NAMES)


def test_twins_are_named_and_do_not_spoil_the_rest(model):
    twins = fs.SpectrumClassifier(4, photons=100, background=BACKGROUND)
    with pytest.warns(UserWarning, match="'toluene' and 'twin'"):
        twins.fit(np.vstack([SHAPES, 3 * SHAPES[-1]]), [*NAMES, "twin"])
    assert twins.confusable_ == [("toluene", "twin")]
    assert model.confusable_ == []
    assert twins.confusion_.diagonal()[:6].mean() > 1 - 2 * model.error_rate_
    with pytest.raises(ValueError, match="no exposure brings the error to"):
        twins.photons_for_error(0.01)


def test_masks_avoid_what_varies_among_replicates():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = np.ones((200, 4)) + np.outer(y, [0.6, -0.6, 0, 0]) / 2
    X[:, 2:] += np.outer(rng.uniform(-0.5, 0.5, 200) + 0.4 * y, [1, -1])
    options = {"photons": 3000, "brightness_cv": 0.3, "closed_set": True}
    model = fs.SpectrumClassifier(2, **options).fit(X[:100], y[:100])
    means = fs.SpectrumClassifier(2, **options).fit([X[y == 0].mean(0), X[y == 1].mean(0)], [0, 1])
    assert model.expected_error(X[100:], y[100:]) < 0.01 < means.expected_error(X[100:], y[100:])


@ignore_confusion
@pytest.mark.parametrize("n_masks", [2, None])
def test_the_error_of_replicates_is_measured_on_ones_held_out(n_masks, tmp_path):
    noise, y = np.random.default_rng(0).exponential(size=(12, 60)), np.arange(12) % 2
    fs.SpectrumClassifier(n_masks, photons=1e4, closed_set=True).fit(noise, y).save(
        tmp_path / "design.json"
    )
    model = fs.load(tmp_path / "design.json")
    assert model.expected_error(noise, y) + 0.1 < model.error_rate_ > 0.3
    assert model.expected_error() == pytest.approx(model.error_rate_, abs=0.03)
    with pytest.raises(ValueError, match="no exposure brings the error to"):
        model.photons_for_error(0.05)


def test_a_substance_without_replicates_is_said_to_be_simulated_from_itself(model):
    X, y = SHAPES[[0, 0, 1, 1, 1, 2]], list("aabbbc")
    mixed = fs.SpectrumClassifier(3, photons=30, closed_set=True).fit(X, y)
    assert (mixed.held_out_.tolist(), model.held_out_.any()) == ([True, True, False], False)
    assert mixed.confusion_.sum(axis=1) == pytest.approx(1, abs=0.01)
    assert fs.assess(mixed, X, y).basis.endswith("and from the references that have none")


@pytest.mark.parametrize("dip", [0, -1e-4])
@pytest.mark.parametrize("kind", [np.array, np.asfortranarray, sparse.csr_array])
def test_rows_are_clipped_and_scaled_whatever_holds_them(kind, dip):
    model = designed(**INSTRUMENTS[2])
    X = np.where(SHAPES > 0.002, 7 * SHAPES, 0)
    X[3, 0], X[4] = dip, 0
    shapes = X.clip(0) / X.clip(0).sum(axis=1, keepdims=True).clip(1e-9)
    np.testing.assert_allclose(model.transform(kind(X)), sum(mean_counts(model, shapes)))


def test_a_score_counts_an_unknown_sample_as_wrong():
    model = fs.SpectrumClassifier(5, photons=20_000).fit(SHAPES[1:], NAMES[1:])
    assert model.score(SHAPES, NAMES) == pytest.approx(6 / 7)
    assert model.score(SHAPES, NAMES, sample_weight=[6, 1, 1, 1, 1, 1, 1]) == 0.5


@pytest.mark.parametrize("method", ["auto", "gradient", "random"])
@ignore_confusion
def test_limits_hold(method):
    model = designed(method=method, min_exposure=24, exclude=[3, "990:1010"], two_detectors=True)
    assert not model.masks_[:, (DEMO.axis >= 990) & (DEMO.axis <= 1010)].any()
    assert not model.masks_[:, 3].any()
    assert model.shares_.min() >= 0.24 - 1e-12
    assert model.shares_.sum() == pytest.approx(1)


def test_spare_masks_get_an_exposure_that_a_device_can_make():
    model = fs.SpectrumClassifier(8, photons=50).fit(SHAPES[:2], NAMES[:2])
    assert model.shares_.min() > 0.02


def test_count_rates_keep_their_scale():
    rates = np.outer([1, 3], SHAPES[0]) * 1e4
    model = fs.SpectrumClassifier(1, exposure=0.01, brightness_cv=0.05, closed_set=True).fit(
        rates, ["dim", "bright"]
    )
    np.testing.assert_allclose(model.transform(rates), [[100], [300]], rtol=0.02)
    assert model.error_rate_ < 1e-3


def test_scale_type_order_and_threads_do_not_matter():
    whole = np.rint(DEMO.values * 9)
    first = fs.SpectrumClassifier(4, photons=200, n_threads=1).fit(whole, NAMES)
    for X, n_threads in [(whole.astype(np.uint8), 2), (np.asfortranarray(whole, "f4") * 1024, 8)]:
        again = clone(first).set_params(n_threads=n_threads).fit(X, NAMES)
        np.testing.assert_array_equal(again.masks_, first.masks_)
        np.testing.assert_array_equal(again.confusion_, first.confusion_)


@ignore_confusion
@pytest.mark.parametrize("closed_set", [True, False])
def test_blanks_dead_bins_and_baseline_noise_give_finite_results(closed_set):
    X = np.array([[0, 5, 0, -0.1, 0], [0, 0, 0, 4, 1], [0, 0, 0, 0, 0]])
    model = fs.SpectrumClassifier(2, photons=50, closed_set=closed_set).fit(X, [0, 1, 2])
    assert not closed_set or not model.masks_[:, [0, 2]].any()
    assert np.isfinite(model.decode_proba([[0, 0], [3, 0], [3, 3], [np.nan, np.nan]])).all()
    assert list(model.predict(X)) == [0, 1, 2]


def test_saving_loading_and_pickling_keep_everything(model, tmp_path):
    model.save(tmp_path / "design.json")
    counts = model.simulate(SHAPES)
    for copy in (fs.load(tmp_path / "design.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decode_proba(counts), model.decode_proba(counts))
        np.testing.assert_array_equal(copy.axis_, DEMO.axis)
        np.testing.assert_array_equal(clone(copy).fit(DEMO.values, NAMES).masks_, model.masks_)


def test_a_data_frame_gives_the_axis_and_readings_match_by_name():
    model = fs.SpectrumClassifier(3, photons=200).fit(
        pd.DataFrame(SHAPES, columns=DEMO.axis), NAMES
    )
    np.testing.assert_array_equal(model.axis_, DEMO.axis)
    readings = pd.DataFrame(model.transform(SHAPES), columns=model.get_feature_names_out())
    assert list(model.decode(readings.iloc[:, ::-1])) == list(NAMES)
    assert model.fit(SHAPES, NAMES).axis_[-1] == 479


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"photons": None}, "exactly one of photons"),
        ({"exposure": 1}, "exactly one of photons"),
        ({"photons": -1}, "photons is -1"),
        ({"n_masks": 0}, "n_masks is 0"),
        ({"n_masks": 481}, "only 480 bins"),
        ({"background": [1, 2]}, "background has 2 values"),
        ({"leakage": 1}, "leakage is 1"),
        ({"shift": -1}, "shift is -1"),
        ({"blur": 1e4}, "a quarter of the axis"),
        ({"dead_time": 101}, "dead_time is 101"),
        ({"fluorescence_level": np.inf}, "fluorescence_level"),
        ({"dark": np.nan}, "dark"),
        ({"min_exposure": 30}, "min_exposure is 30"),
        ({"exclude": [480]}, "exclude is 480"),
        ({"exclude": ["1:2"]}, "no bin lies"),
        ({"exclude": ["500:"]}, "a range is two numbers"),
        ({"exclude": [True, False]}, "2 flags for 480"),
        ({"exclude": range(480)}, "exclude leaves no bin"),
        ({"masks": np.full((2, 480), 255)}, "only 0 and 1"),
        ({"masks": np.ones((2, 480)), "shares": [1]}, "1 shares for 2 masks"),
    ],
)
def test_bad_options_are_refused_by_name(options, cause):
    with pytest.raises(ValueError, match=cause):
        designed(**options)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN in row 2"), (-1, "Negative.*row 2")])
def test_bad_spectra_are_refused_by_row(model, value, cause):
    X = SHAPES.copy()
    X[2, 5] = value
    for use in (lambda: clone(model).fit(X, NAMES), lambda: model.transform(X)):
        with pytest.raises(ValueError, match=cause):
            use()

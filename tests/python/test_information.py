import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import entr, roots_genlaguerre

import fewsense as fs

# Values by enumeration, and gradients by central differences of them.
CASES = json.loads((Path(__file__).parent / "gradient_cases.json").read_text())


def source_of(case):
    keywords = dict(case["source"])
    return getattr(fs.sources, keywords.pop("kind").title().replace("_", ""))(**keywords)


@pytest.mark.parametrize(
    ("case", "target"),
    [
        pytest.param(case, target, id=f"{case['name']}-{target}")
        for case in CASES
        for target in ("signal", "class")
        if target in case
    ],
)
def test_reference_cases(case, target):
    channel = {key: case[key] for key in ("dark", "noise_covariance") if key in case}
    found = fs.information(case["phi"], source_of(case), target, n_samples=4_000_000, **channel)
    expected, tolerance = case[target], case[target]["tolerance"]
    assert found.value == pytest.approx(expected["information"], abs=tolerance["information"])
    assert abs(found.value - expected["information"]) < 5 * found.standard_error
    for name in tolerance.keys() - {"information"}:
        np.testing.assert_allclose(getattr(found, name), expected[name], 0, tolerance[name])


def gamma_information_by_enumeration(phi, dark, signatures, shape, target):
    amounts = stats.gamma.ppf((np.arange(4000) + 0.5) / 4000, shape, scale=1 / shape)
    rates = (signatures @ phi)[:, None] * amounts + dark
    likelihood = stats.poisson.pmf(np.arange(90), rates[..., None])
    known = likelihood if target == "signal" else likelihood.mean(axis=1)
    return entr(likelihood.mean(axis=(0, 1))).sum() - entr(known).sum(axis=-1).mean()


@pytest.mark.parametrize("target", ["signal", "class"])
@pytest.mark.parametrize(("shape", "dark"), [(4.0, 0.0), (4.0, 0.7), (0.5, 2.0)])
def test_gamma_scaled_classes_against_enumeration(shape, dark, target):
    signatures, phi = np.array([[3.0, 0.5], [0.3, 1.0]]), np.array([0.8, 0.4])

    def exact(phi):
        return gamma_information_by_enumeration(phi, dark, signatures, shape, target)

    source = fs.sources.GammaScaledClasses(signatures, shape=shape, rate=shape)
    found = fs.information([phi], source, target, dark=dark, n_samples=300_000)
    slopes = [(exact(phi + step) - exact(phi - step)) / 2e-4 for step in 1e-4 * np.eye(2)]
    assert found.value == pytest.approx(exact(phi), abs=4 * found.standard_error + 5e-4)
    np.testing.assert_allclose(found.d_phi[0], slopes, atol=0.008)


@pytest.mark.parametrize("dark", [0.0, 0.5])
def test_gamma_factors_against_quadrature(dark, device):
    loadings = np.array([[3.0, 0.2], [0.3, 2.5], [1.0, 1.0]])
    phi, shape, rate = np.array([[0.9, 0.1, 0.4], [0.2, 0.8, 0.3]]), 2.0, 1.5
    nodes, weights = roots_genlaguerre(24, shape - 1)
    amounts = np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2) / rate
    weights = np.outer(weights, weights).ravel() / weights.sum() ** 2

    def exact(phi, dark):
        rates = amounts @ (phi @ loadings).T + dark
        first, second = (stats.poisson.pmf(np.arange(90), rates[:, [i]]) for i in (0, 1))
        marginal = (first * weights[:, None]).T @ second
        return entr(marginal).sum() - weights @ (entr(first) + entr(second)).sum(axis=1)

    steps = 1e-4 * np.eye(6).reshape(6, 2, 3)
    slopes = [(exact(phi + step, dark) - exact(phi - step, dark)) / 2e-4 for step in steps]
    dark_slopes = [(exact(phi, dark + s) - exact(phi, dark - s)) / 2e-4 for s in 1e-4 * np.eye(2)]
    source = fs.sources.GammaFactors(loadings, shape, rate)
    found = fs.information(phi, source, dark=dark, n_samples=400_000, device=device)
    assert found.value is None
    np.testing.assert_allclose(found.d_phi.ravel(), slopes, atol=0.006)
    np.testing.assert_allclose(found.d_dark, dark_slopes, atol=0.003)


@given(st.integers(0, 10_000))
def test_a_class_is_never_better_known_than_its_atom(seed):
    rng = np.random.default_rng(seed)
    source = fs.sources.Atoms(rng.gamma(1, 3, (6, 4)), rng.random(6), rng.permutation(6) % 3)
    phi = rng.random((2, 4))
    signal, label = (fs.information(phi, source, t, n_samples=4000) for t in ("signal", "class"))
    assert 0 <= label.value <= signal.value + 4 * signal.standard_error
    assert np.all(signal.d_dark <= 1e-12)


@pytest.mark.parametrize("kind", [fs.sources.Atoms, fs.sources.GammaScaledClasses])
@pytest.mark.parametrize("target", ["signal", "class"])
def test_zero_rates_give_finite_results_on_any_threads(kind, target):
    source = kind([[2.0, 0, 0], [0, 3.0, 0], [0, 0, 0]])
    runs = [fs.information(np.eye(3), source, target, n_samples=5000, n_threads=n) for n in (1, 8)]
    assert np.isfinite([runs[0].value, *runs[0].d_phi.ravel(), *runs[0].d_dark]).all()
    np.testing.assert_array_equal(runs[0].d_phi, runs[1].d_phi)


@pytest.mark.parametrize(
    ("phi", "source", "keywords", "cause"),
    [
        ([[1, -1]], fs.sources.Atoms([[1, 2]]), {}, "phi holds -1"),
        ([[1, 1]], fs.sources.Atoms([[1, np.nan]]), {}, "rates holds NaN"),
        ([[1]], fs.sources.Atoms([[1, 2]]), {}, "phi has 1 columns"),
        ([[1]], fs.sources.Atoms([[1]], [1, 1]), {}, "2 weights"),
        ([[1]], fs.sources.Atoms([[1]]), {"dark": [1, 2]}, "dark has 2 rates"),
        ([[1]], fs.sources.Atoms([[1]]), {"target": "both"}, "target is 'both'"),
        ([[1]], fs.sources.GammaScaledClasses([[1]], shape=0), {}, "shape is 0"),
    ],
)
def test_bad_input_is_named(phi, source, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        fs.information(phi, source, **keywords)

"""SSPOC and QR against independent solvers."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse as sp

import fewsense as fs
from sensor_examples import field, relative_error


def blobs(n_classes, seed, n_rows=90, n_columns=70):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_classes, n_columns))[y], y


def leading_modes(X, count):
    return np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:count]


def fisher_directions(cells, y):
    cells = cells - cells.mean(axis=0)
    means = np.array([cells[y == label].mean(axis=0) for label in np.unique(y)])
    between, within = means[y], cells - means[y]
    directions = scipy.linalg.eigh(between.T @ between, within.T @ within)[1]
    directions = directions[:, ::-1][:, : len(means) - 1]
    return directions * -np.sign(means[0] @ directions) / np.linalg.norm(directions, axis=0)


def least_l1(modes, goals, coupling):
    """By HiGHS, with each entry of s and each row's sum as a difference of two parts."""
    n_columns, n_directions = modes.shape[1], goals.shape[1]
    reach = sp.kron(modes, sp.eye(n_directions))
    sums = sp.kron(sp.eye(n_columns), np.ones((1, n_directions)))
    half = sp.block_array([[reach, None], [sums, -sp.eye(n_columns)]])
    costs = np.r_[np.ones(n_columns * n_directions), np.full(n_columns, coupling)]
    totals = np.r_[goals.ravel(), np.zeros(n_columns)]
    return scipy.optimize.linprog(np.tile(costs, 2), A_eq=sp.hstack([half, -half]), b_eq=totals).fun


@pytest.mark.parametrize("coupling", [0, 0.3, 1, 20])
@pytest.mark.parametrize(("n_classes", "n_columns"), [(2, 200), (3, 160), (6, 70)])
def test_the_l1_solution_matches_highs(n_classes, n_columns, coupling):
    X, y = blobs(n_classes, seed=n_classes, n_columns=n_columns)
    X[:, 1] = X[:, 0]
    s = fs.SensorClassifier(method="sspoc", n_modes=9, coupling=coupling).fit(X, y).sensor_weights_
    modes = leading_modes(X, 9)
    goals = fisher_directions(X @ modes.T, y)
    np.testing.assert_allclose(modes @ s, goals, atol=1e-6)
    cost = abs(s).sum() + coupling * abs(s.sum(axis=1)).sum()
    assert cost == pytest.approx(least_l1(modes, goals, coupling), rel=1e-6)


def test_excluded_columns_are_left_out_of_the_l1_problem():
    X, y = blobs(3, seed=0)
    model = fs.SensorClassifier(method="sspoc", n_modes=6, exclude=range(30)).fit(X, y)
    modes = leading_modes(X, 6)
    least = least_l1(modes[:, 30:], fisher_directions(X @ modes.T, y), 0)
    assert abs(model.sensor_weights_).sum() == pytest.approx(least, rel=1e-6)


def test_sensors_are_the_rows_that_pass_the_threshold_or_the_largest():
    X, y = blobs(4, seed=1)
    model = fs.SensorClassifier(method="sspoc", n_modes=10).fit(X, y)
    norms = np.linalg.norm(model.sensor_weights_, axis=1)
    passing = np.sum(norms >= np.linalg.norm(norms) / (2 * 4 * 10))
    np.testing.assert_array_equal(model.sensors_, np.argsort(-norms)[:passing])
    model.set_params(n_sensors=7).fit(X, y)
    np.testing.assert_array_equal(model.sensors_, np.argsort(-norms)[:7])


def test_sspoc_takes_the_nearest_centroid_of_the_refitted_discriminant():
    X, y = blobs(4, seed=2, n_rows=130)
    model = fs.SensorClassifier(5, method="sspoc").fit(X, y)
    places = model.transform(X) @ fisher_directions(model.transform(X), y)
    centroids = np.array([places[y == label].mean(axis=0) for label in range(4)])
    nearest = np.linalg.norm(places[:, None] - centroids, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(model.predict(X), nearest)


def test_sspoc_optimises_sensors_beyond_its_modes():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 40))
    X[:, 0] = 30 * X[:, 0] + 20 * y
    X[:, [17, 25]] += 2 * y[:, None]
    sensors = fs.SensorClassifier(3, method="sspoc", n_modes=1).fit(X, y).sensors_
    assert sensors[0] == 0
    assert set(sensors[1:]) == {17, 25}


def test_the_published_cats_and_dogs(data_folder):
    with np.load(data_folder / "catdog" / "catdog.npz") as arrays:
        X, y = arrays["X"], arrays["y"]
    model = fs.SensorClassifier(method="sspoc", n_modes=20).fit(X, y)
    assert abs(model.sensor_weights_).sum() == pytest.approx(25.03834, abs=1e-5)
    assert sorted(model.sensors_) == [
        *(204, 863, 1183, 1247, 1375, 1806, 1841, 2343, 2345, 2472),
        *(2575, 2914, 2976, 3160, 3240, 3246, 3287, 3303, 3563, 3761),
    ]
    assert np.sum(model.predict(X) == y) == 201


@pytest.mark.parametrize("n_sensors", [4, 8, 14])
def test_qr_takes_lapacks_pivots_then_the_greatest_volume(n_sensors):
    X = field(n_modes=12, noise=0.2)
    modes = leading_modes(X, 8)
    expected = scipy.linalg.qr(modes, pivoting=True)[2][: min(8, n_sensors)].tolist()
    while len(expected) < n_sensors:
        rest = [j for j in range(60) if j not in expected]
        volumes = [np.prod(scipy.linalg.svdvals(modes[:, [*expected, j]])) for j in rest]
        expected.append(rest[np.argmax(volumes)])
    model = fs.SensorReconstructor(n_sensors, method="qr", n_modes=8).fit(X)
    assert model.sensors_.tolist() == expected
    amounts = np.linalg.lstsq(modes[:, expected].T, (X - X.mean(axis=0))[:, expected].T)[0]
    np.testing.assert_allclose(model.predict(X), X.mean(axis=0) + amounts.T @ modes, atol=1e-8)


def test_the_default_beats_qr():
    X = field(400, n_modes=20, noise=0.1)
    ours, qr = (
        relative_error(fs.SensorReconstructor(6, method=m).fit(X[:300]).predict(X[300:]), X[300:])
        for m in ("auto", "qr")
    )
    assert ours < qr


@pytest.mark.parametrize("n_modes", [0, 71])
def test_impossible_modes_are_refused(n_modes):
    with pytest.raises(ValueError, match=f"n_modes is {n_modes}"):
        fs.SensorClassifier(3, method="sspoc", n_modes=n_modes).fit(*blobs(2, 0))

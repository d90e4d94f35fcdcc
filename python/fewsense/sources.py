"""Models of a signal, and the information that measurements carry about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewsense import _core, _native


def _matrix(name: str, values: ArrayLike) -> NDArray[np.float64]:
    matrix = np.ascontiguousarray(values, dtype=np.float64)
    if matrix.ndim != 2:
        raise ValueError(f"{name} has shape {matrix.shape}, but must be a matrix")
    return matrix


def _numbers(values: ArrayLike | None) -> Any:
    return [] if values is None else np.asarray(values, dtype=np.float64).ravel().tolist()


@dataclass(frozen=True, eq=False)
class Atoms:
    """One of the rows of `rates`, with prior `weights`. Without `labels`, each is a class."""

    rates: ArrayLike
    weights: ArrayLike | None = None
    labels: ArrayLike | None = None

    def _native(self) -> _core.Atoms:
        codes: Any = [] if self.labels is None else np.unique(self.labels, return_inverse=True)[1]
        return _core.Atoms(_matrix("rates", self.rates), _numbers(self.weights), list(codes))


@dataclass(frozen=True, eq=False)
class GammaScaledClasses:
    """A row of `signatures`, with prior `weights`, times an amount from Gamma(shape, rate)."""

    signatures: ArrayLike
    weights: ArrayLike | None = None
    shape: float = 1.0
    rate: float = 1.0

    def _native(self) -> _core.GammaScaledClasses:
        signatures = _matrix("signatures", self.signatures)
        return _core.GammaScaledClasses(signatures, _numbers(self.weights), self.shape, self.rate)


@dataclass(frozen=True, eq=False)
class GammaFactors:
    """`loadings` (columns x factors) times amounts from Gamma(shape, rate).

    Its posterior is approximated by `iterations` updates, and it has a gradient but no value.
    """

    loadings: ArrayLike
    shape: float = 0.1
    rate: float = 0.1
    iterations: int = 50

    def _native(self) -> _core.GammaFactors:
        loadings = _matrix("loadings", self.loadings)
        return _core.GammaFactors(loadings, self.shape, self.rate, self.iterations)


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """Gaussians with the rows of `means`, `covariances` and prior `weights`. Each is a class."""

    means: ArrayLike
    covariances: Iterable[ArrayLike]
    weights: ArrayLike | None = None

    def _native(self) -> _core.GaussianMixture:
        covariances = [_matrix("a covariance", matrix) for matrix in self.covariances]
        means = _matrix("means", self.means)
        return _core.GaussianMixture(means, covariances, _numbers(self.weights))


@dataclass(frozen=True, eq=False)
class Information:
    """Mutual information in nats, and its gradients for `phi` and the dark rates."""

    value: float | None
    standard_error: float | None
    d_phi: NDArray[np.float64]
    d_dark: NDArray[np.float64] | None


def information(
    phi: ArrayLike,
    source: Atoms | GammaScaledClasses | GammaFactors | GaussianMixture,
    target: Literal["signal", "class"] = "signal",
    *,
    dark: ArrayLike | None = None,
    noise_covariance: ArrayLike | None = None,
    n_samples: int = 100_000,
    random_state: int = 0,
    n_threads: int | None = None,
    device: str = "cpu",
) -> Information:
    """What readings through `phi` (readings x columns) tell about a source or its class.

    A `GaussianMixture` is read with Gaussian noise of `noise_covariance`. The other sources give
    Poisson counts, with a `dark` rate for all masks or for each.
    The estimate averages `n_samples` simulated draws.
    """
    if target not in ("signal", "class"):
        raise ValueError(f"target is {target!r}, but must be 'signal' or 'class'")
    about = _core.Target.signal if target == "signal" else _core.Target.label
    native: Any = source._native()
    if not isinstance(source, GaussianMixture):
        if noise_covariance is not None:
            raise ValueError("noise_covariance is for a GaussianMixture; counts take dark")
        noise = _numbers(dark)
    elif noise_covariance is None or dark is not None:
        raise ValueError("a GaussianMixture needs noise_covariance, and takes no dark")
    else:
        noise = _matrix("noise_covariance", noise_covariance)
    with _native.running(n_threads, random_state, device) as context:
        found = _core.information(
            _matrix("phi", phi), native, about, noise, int(n_samples), context
        )
    d_dark = np.array(found.d_dark) if found.d_dark else None
    return Information(found.value, found.standard_error, found.d_phi, d_dark)

"""Scores of answers that are already to hand. `fewsense.evaluate` scores whole designs."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewsense import _core, _native
from fewsense._types import Table


def _table(values: ArrayLike) -> NDArray[np.float64]:
    return np.array(values, float, ndmin=2)


def accuracy(labels: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The share of rows, or of their weights, whose prediction is their label. None is wrong."""
    number_of: dict[object, int] = {}
    true = [number_of.setdefault(label, len(number_of)) for label in np.ravel(labels).tolist()]
    number_of[None] = -1
    given = [number_of.get(label, -1) for label in np.ravel(predicted).tolist()]
    return _core.accuracy(true, given, [] if weights is None else _table(weights)[0].tolist())


def confusion(labels: ArrayLike, predicted: ArrayLike) -> NDArray[np.intp]:
    """Counts of rows: true classes x predicted classes, both in sorted order."""
    classes, numbers = np.unique(np.concatenate([labels, predicted]), return_inverse=True)
    true, given = (part.tolist() for part in np.split(numbers, [np.size(labels)]))
    return _core.confusion_matrix(true, given, len(classes)).astype(np.intp)


def predictive_log_likelihood(amounts: ArrayLike, components: ArrayLike, held_out: Table) -> float:
    """The mean log-probability of held-out words, whose rates are `amounts @ components`."""
    with _native.running() as context:
        words = _native.as_data(held_out)
        return _core.predictive_log_likelihood(_table(amounts), _table(components), words, context)


def topic_divergence(reference: ArrayLike, estimate: ArrayLike) -> float:
    """The mean KL(reference || estimate) of documents' topic mixtures, in nats."""
    return _core.topic_divergence(_table(reference), _table(estimate))


def class_error_bounds(information: float, class_weights: ArrayLike) -> tuple[float, float]:
    """The least and most error of the best decoder, given I(class; readings) in nats."""
    return _core.class_error_bounds(information, np.asarray(class_weights, float).tolist())


def least_squared_error(information: float, entropy: float, n_dimensions: int = 1) -> float:
    """No decoder's summed squared error is less, given I(signal; readings) and h(signal)."""
    return _core.least_squared_error(information, entropy, n_dimensions)

"""Scores of answers that are already to hand. `fewsense.evaluate` scores whole designs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense import _core, _native


def _table(values: Any) -> NDArray[np.float64]:
    return np.array(values, float, ndmin=2)


def accuracy(labels: Any, predicted: Any, weights: Any = None) -> float:
    """The share of rows, or of their weights, whose prediction is their label. None is wrong."""
    number_of: dict[Any, int] = {}
    true = [number_of.setdefault(label, len(number_of)) for label in np.ravel(labels).tolist()]
    number_of[None] = -1
    given = [number_of.get(label, -1) for label in np.ravel(predicted).tolist()]
    return _core.accuracy(true, given, [] if weights is None else _table(weights)[0].tolist())


def confusion(labels: Any, predicted: Any) -> NDArray[np.intp]:
    """Counts of rows: true classes x predicted classes, both in sorted order."""
    classes, numbers = np.unique(np.concatenate([labels, predicted]), return_inverse=True)
    true, given = (part.tolist() for part in np.split(numbers, [len(labels)]))
    return _core.confusion_matrix(true, given, len(classes)).astype(np.intp)


def predictive_log_likelihood(amounts: Any, components: Any, held_out: Any) -> float:
    """The mean log-probability of held-out words, whose rates are `amounts @ components`."""
    with _native.running() as context:
        words = _native.as_data(held_out)
        return _core.predictive_log_likelihood(_table(amounts), _table(components), words, context)


def topic_divergence(reference: Any, estimate: Any) -> float:
    """The mean KL(reference || estimate) of documents' topic mixtures, in nats."""
    return _core.topic_divergence(_table(reference), _table(estimate))


def class_error_bounds(information: float, class_weights: Any) -> tuple[float, float]:
    """The least and most error of the best decoder, given I(class; readings) in nats."""
    return _core.class_error_bounds(information, np.asarray(class_weights, float).tolist())


def least_squared_error(information: float, entropy: float, n_dimensions: int = 1) -> float:
    """No decoder's summed squared error is less, given I(signal; readings) and h(signal)."""
    return _core.least_squared_error(information, entropy, n_dimensions)

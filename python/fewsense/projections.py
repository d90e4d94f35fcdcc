"""Real-weighted sums of the columns, read with Gaussian noise."""

from typing import Any

from sklearn.utils import check_array

from fewsense import _core, _native
from fewsense._reconstructor import Reconstructor
from fewsense.estimator import Classifier, Designer


class _Projections(Designer):
    def __init__(
        self,
        n_projections: int | None = None,
        *,
        method: str = "auto",
        noise: float = 0.0,
        projections: Any = None,
        time_ordered: bool = False,
        random_state: Any = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self._store(locals())

    def _rows(self, X: Any) -> _core.Data:
        rows = super()._rows(X)
        if self.projections_ is None:
            # Only readings may be dead, though here C++ cannot tell them from rows.
            check_array(X, accept_sparse=True, input_name="X")
        return rows

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        reads_all = design.measurements.kind == _native.Kind.all_columns
        self.projections_ = None if reads_all else design.measurements.projections


class ProjectionClassifier(Classifier, _Projections):
    """Design a few weighted sums of the columns that tell classes apart.

    Parameters
    ----------
    n_projections : int, optional
        The number of projections; by default every column is read.
    method : {"auto", "gradient", "random", "principal", "discriminant"}, default="auto"
        How the projections are found; all get the same kind of decoder.
    noise : float, default=0.0
        The standard deviation that the instrument adds to each reading, in the data's units.
    projections : array of shape (projections, columns), optional
        Projections that you already have, for which only the decoder is designed.
    time_ordered : bool, default=False
        The rows are a time series, so those held out are blocks of neighbours.

    Attributes
    ----------
    projections_ : ndarray of shape (projections, columns)
        Orthonormal, unless they were given; None if every column is read.
    gains_ : ndarray of shape (projections,)
        The nats that each adds to those before it, if the classes were Gaussian.
    """

    _task = "projection_classifier"


class ProjectionReconstructor(Reconstructor, _Projections):
    """Design a few weighted sums of the columns from which whole signals are recovered.

    Parameters
    ----------
    n_projections : int, optional
        The number of projections; by default every column is read.
    method : {"auto", "gradient", "random", "principal"}, default="auto"
        How the projections are found; all get the same kind of decoder.
    noise : float, default=0.0
        The standard deviation that the instrument adds to each reading, in the data's units.
    projections : array of shape (projections, columns), optional
        Projections that you already have, for which only the decoder is designed.
    time_ordered : bool, default=False
        The rows are a time series, so those held out are blocks of neighbours.

    Attributes
    ----------
    projections_ : ndarray of shape (projections, columns)
        Orthonormal, unless they were given; None if every column is read.
    gains_ : ndarray of shape (projections,)
        The share of the variance that each adds to a linear decoder.
    """

    _task = "projection_reconstructor"

"""Real-weighted sums of the columns, read with Gaussian noise."""

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fewsense import _core, _native
from fewsense._options import ClassWeight, Seed
from fewsense._reconstructor import Reconstructor
from fewsense.estimator import Classifier, WeighsRows


class _Projections(WeighsRows):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        reads_all = design.measurements.kind == _native.Kind.all_columns
        self.projections_ = None if reads_all else design.measurements.projections


class ProjectionClassifier(Classifier, _Projections):
    """Design a few weighted sums of the columns that tell classes apart.

    Attributes
    ----------
    projections_ : ndarray of shape (projections, columns)
        Orthonormal, unless they were given; None if every column is read.
    gains_ : ndarray of shape (projections,)
        The nats that each adds to those before it, if the classes were Gaussian.
    """

    _task = "projection_classifier"

    def __init__(
        self,
        n_projections: int | None = None,
        *,
        method: str = "auto",
        noise: float = 0.0,
        projections: ArrayLike | None = None,
        time_ordered: bool = False,
        balanced: bool = False,
        class_weight: ClassWeight | None = None,
        max_decoder_bytes: int | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_projections = n_projections
        self.method = method
        self.noise = noise
        self.projections = projections
        self.time_ordered = time_ordered
        self.balanced = balanced
        self.class_weight = class_weight
        self.max_decoder_bytes = max_decoder_bytes
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose


class ProjectionReconstructor(Reconstructor, _Projections):
    """Design a few weighted sums of the columns from which whole signals are recovered.

    Attributes
    ----------
    projections_ : ndarray of shape (projections, columns)
        Orthonormal, unless they were given; None if every column is read.
    gains_ : ndarray of shape (projections,)
        The share of the variance that each adds to a linear decoder.
    """

    _task = "projection_reconstructor"

    def __init__(
        self,
        n_projections: int | None = None,
        *,
        method: str = "auto",
        noise: float = 0.0,
        projections: ArrayLike | None = None,
        time_ordered: bool = False,
        max_decoder_bytes: int | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_projections = n_projections
        self.method = method
        self.noise = noise
        self.projections = projections
        self.time_ordered = time_ordered
        self.max_decoder_bytes = max_decoder_bytes
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

"""Masks for counts: each reading is the sum of a set of columns, such as words or pooled genes."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fewsense import _core, _native
from fewsense.estimator import Classifier, Designer

if TYPE_CHECKING:
    import pandas as pd

_MASK_PARAMETERS = """
    method : {"auto", "gradient", "random", "orthogonal", "nmf", "lda"}, default="auto"
        "auto" is our best; the others are the recipe and baselines of Wang et al. (2013).
    include : list of columns, optional
        Columns that must be in at least one mask.
    exclude : list of columns, optional
        Columns that must be in none.
    max_masks_per_column : int, optional
        The most masks that one column may be in; 1 gives disjoint groups.
    max_columns_per_mask : int, optional
        The most columns that one mask may hold.
    max_columns : int, optional
        The most columns that all the masks together may use.
    masks : array of shape (masks, columns), optional
        Masks that you already have, for which only the decoder is fitted.
"""


class _CountDesigner(Designer):
    def pools(self) -> "pd.DataFrame":
        """The masks as a table, with a row for each `mask` and `column` in it, by name."""
        import pandas as pd

        masks, columns = np.nonzero(self.masks_)
        return pd.DataFrame(
            {"mask": self.get_feature_names_out()[masks], "column": self._column_names()[columns]}
        )

    @cached_property
    def masks_(self) -> Any:
        """masks x columns, each 0 or 1. Without `n_masks` it is the sparse identity."""
        check_is_fitted(self)
        measurements = self.design_.measurements
        if measurements.kind == _native.Kind.all_columns:
            return scipy.sparse.eye_array(measurements.n_columns, dtype=np.int64, format="csr")
        # Wide enough that a product with small integers cannot overflow.
        return measurements.masks.astype(np.int64)

    def transform(self, X: Any) -> Any:
        """The masks' sums of full-width rows. Without `n_masks`, sparse rows stay sparse."""
        if scipy.sparse.issparse(X):
            check_is_fitted(self)
            if self.design_.measurements.kind == _native.Kind.all_columns:
                self._rows(X)
                return X.tocsr().astype(np.float64)
        return super().transform(X)

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self.__dict__.pop("masks_", None)

    def _column_names(self) -> NDArray[np.object_]:
        names = self.design_.column_names or [f"x{j}" for j in range(self.n_features_in_)]
        return np.array(names, dtype=object)

    def _options(self, column_names: Sequence[str]) -> dict[str, Any]:
        options = super()._options(column_names)
        options["masks"] = _native.binary_masks(options["masks"])
        return options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        # The only tag with which scikit-learn's checks supply whole numbers.
        tags.input_tags.categorical = True
        return tags


class CountClassifier(Classifier, _CountDesigner):
    __doc__ = f"""Masks whose counts tell classes apart, with calibrated probabilities.

    Parameters
    ----------
    n_masks : int or None, default=10
        The number of masks; None reads every column.{_MASK_PARAMETERS}
    Attributes
    ----------
    masks_ : array of shape (masks, columns)
        1 where a mask counts a column.
    gains_ : array of shape (masks,)
        About how many nats each mask adds to those before it.
    """

    _task = "count_classifier"

    def __init__(
        self,
        n_masks: int | None = 10,
        *,
        method: str = "auto",
        include: Any = None,
        exclude: Any = None,
        max_masks_per_column: int | None = None,
        max_columns_per_mask: int | None = None,
        max_columns: int | None = None,
        masks: Any = None,
        random_state: Any = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # As for MultinomialNB: the checks' blobs are not counts.
        tags.classifier_tags.poor_score = True
        return tags


class CountTopics(_CountDesigner):
    __doc__ = f"""Topics, and masks from whose counts each row's topic amounts are decoded.

    Parameters
    ----------
    n_masks : int or None, default=10
        The number of masks; None reads every column.
    n_topics : int, default=100
        The number of topics.{_MASK_PARAMETERS}\
    dark : float, default=0.0
        The mean count that the instrument adds to each reading.
    topic_prior : float, default=0.1
        The Dirichlet prior of each topic over the columns.
    amount_shape : float, default=0.1
        The shape of each amount's gamma prior, whose rate matches the rows' mean total.
    variational_topics : bool, default=False
        Learn the topics by the paper's mean-field updates, not by their posterior means.
    max_passes : int, default=300
        The most passes over the rows in learning the topics.
    tolerance : float, default=0.0002
        Learning stops when a pass changes the log-likelihood per count by less.

    Attributes
    ----------
    masks_ : array of shape (masks, columns)
        1 where a mask counts a column.
    gains_ : array of shape (masks,)
        About how many nats each mask adds to those before it.
    components_ : array of shape (topics, columns)
        The topics, largest first. Each sums to 1.
    topic_shares_ : array of shape (topics,)
        Each topic's share of the training counts.
    log_likelihoods_ : array of shape (passes,)
        The training rows' log-likelihood per count before each pass.
    converged_ : bool
        False if learning stopped at `max_passes`.
    """

    _task = "count_topics"

    def __init__(
        self,
        n_masks: int | None = 10,
        n_topics: int = 100,
        *,
        method: str = "auto",
        include: Any = None,
        exclude: Any = None,
        max_masks_per_column: int | None = None,
        max_columns_per_mask: int | None = None,
        max_columns: int | None = None,
        masks: Any = None,
        dark: float = 0.0,
        topic_prior: float = 0.1,
        amount_shape: float = 0.1,
        variational_topics: bool = False,
        max_passes: int = 300,
        tolerance: float = 2e-4,
        random_state: Any = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self._store(locals())

    def top_words(self, n_words: int = 10) -> list[list[str]]:
        """The names of each topic's most probable columns."""
        check_is_fitted(self)
        order = np.argsort(-self.components_, axis=1, kind="stable")[:, :n_words]
        words: list[list[str]] = self._column_names()[order].tolist()
        return words

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        details = design.details
        self.components_ = details["components"]
        self.topic_shares_ = details["shares"][0]
        self.log_likelihoods_ = details["log_likelihoods"][0]
        self.converged_ = bool(details["converged"].item())

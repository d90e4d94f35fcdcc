"""Masks for counts: each reading is the sum of a set of columns, such as words or pooled genes."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewsense import _core, _native
from fewsense._options import ClassWeight, Columns, PerColumn, Seed
from fewsense._types import Table
from fewsense.estimator import Classifier, WeighsRows

if TYPE_CHECKING:
    import pandas as pd


def _without_absent(base: list[Any], names: Sequence[str]) -> list[Any]:
    """A base panel's columns that the data has. If it has none, the names are of another kind."""
    known = set(names)
    found = [column for column in base if not isinstance(column, str) or column in known]
    if 0 < len(found) < len(base):
        absent = [column for column in base if isinstance(column, str) and column not in known]
        from fewsense.io.pools import absent_text

        warnings.warn(absent_text(absent), stacklevel=2)
    return found or base


class _CountDesigner(WeighsRows):
    max_columns_per_mask: int | None

    def pools(self) -> "pd.DataFrame":
        """The masks as a table, with a row for each `mask` and `column` in it, by name.

        It also has each mask's mean count, the share of rows in which it reads any, and the classes
        in which it is high.
        """
        import pandas as pd

        from fewsense.io.pools import pool_table

        names, masks = self._column_names(), self.get_feature_names_out()
        if self.design_.measurements.kind == _native.Kind.all_columns:
            return pd.DataFrame({"mask": masks, "column": names})
        table = pd.DataFrame(pool_table(self.design_, names.tolist()))
        return table.assign(mask=masks[table["mask"]]).rename(columns={"name": "column"})

    @cached_property
    def masks_(self) -> Any:
        """masks x columns, each 0 or 1. Without `n_masks` it is the sparse identity."""
        check_is_fitted(self)
        measurements = self.design_.measurements
        if measurements.kind == _native.Kind.all_columns:
            return scipy.sparse.eye_array(measurements.n_columns, dtype=np.int64, format="csr")
        # Wide enough that a product with small integers cannot overflow.
        return measurements.masks.astype(np.int64)

    def transform(self, X: Table) -> Any:
        """The masks' sums of full-width rows. Without `n_masks`, sparse rows stay sparse."""
        if scipy.sparse.issparse(X):
            check_is_fitted(self)
            if self.design_.measurements.kind == _native.Kind.all_columns:
                self._rows(X)
                return cast(Any, X).tocsr().astype(np.float64)
        return super().transform(X)

    def _converted(
        self, option: _core.Option, value: object, column_names: Sequence[str]
    ) -> object:
        if option.name == "include" and self.max_columns_per_mask == 1 and np.iterable(value):
            value = _without_absent(
                [value] if isinstance(value, str) else list(value), column_names
            )
        return super()._converted(option, value, column_names)

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        self.__dict__.pop("masks_", None)

    def _column_names(self) -> NDArray[np.object_]:
        names = self.design_.column_names or [f"x{j}" for j in range(self.n_features_in_)]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        # The only tag with which scikit-learn's checks supply whole numbers.
        tags.input_tags.categorical = True
        return tags


class CountClassifier(Classifier, _CountDesigner):
    """Masks whose counts tell classes apart, with calibrated probabilities.

    With `max_columns_per_mask=1` the masks are a panel of single columns, such as genes.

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
        include: Columns | None = None,
        exclude: Columns | None = None,
        max_masks_per_column: int | None = None,
        max_columns_per_mask: int | None = None,
        max_columns: int | None = None,
        max_mean_count: float | None = None,
        costs: PerColumn | None = None,
        budget: float | None = None,
        efficiency_cv: float = 0.0,
        masks: ArrayLike | None = None,
        balanced: bool = False,
        class_weight: ClassWeight | None = None,
        max_decoder_bytes: int | None = None,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_masks = n_masks
        self.method = method
        self.include = include
        self.exclude = exclude
        self.max_masks_per_column = max_masks_per_column
        self.max_columns_per_mask = max_columns_per_mask
        self.max_columns = max_columns
        self.max_mean_count = max_mean_count
        self.costs = costs
        self.budget = budget
        self.efficiency_cv = efficiency_cv
        self.masks = masks
        self.balanced = balanced
        self.class_weight = class_weight
        self.max_decoder_bytes = max_decoder_bytes
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # As for MultinomialNB: the checks' blobs are not counts.
        tags.classifier_tags.poor_score = True
        return tags


class CountTopics(_CountDesigner):
    """Topics, and masks from whose counts each row's topic amounts are decoded.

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
    used_topics_ : array of shape (topics,)
        False for a topic that the data does not support, which is uniform.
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
        include: Columns | None = None,
        exclude: Columns | None = None,
        max_masks_per_column: int | None = None,
        max_columns_per_mask: int | None = None,
        max_columns: int | None = None,
        max_mean_count: float | None = None,
        costs: PerColumn | None = None,
        budget: float | None = None,
        efficiency_cv: float = 0.0,
        masks: ArrayLike | None = None,
        dark: float = 0.0,
        topic_prior: float = 0.1,
        amount_shape: float = 0.1,
        variational_topics: bool = False,
        max_passes: int = 300,
        tolerance: float = 2e-4,
        random_state: Seed = 0,
        n_threads: int | None = None,
        device: str = "cpu",
        verbose: bool | _native.Progress = False,
    ) -> None:
        self.n_masks = n_masks
        self.n_topics = n_topics
        self.method = method
        self.include = include
        self.exclude = exclude
        self.max_masks_per_column = max_masks_per_column
        self.max_columns_per_mask = max_columns_per_mask
        self.max_columns = max_columns
        self.max_mean_count = max_mean_count
        self.costs = costs
        self.budget = budget
        self.efficiency_cv = efficiency_cv
        self.masks = masks
        self.dark = dark
        self.topic_prior = topic_prior
        self.amount_shape = amount_shape
        self.variational_topics = variational_topics
        self.max_passes = max_passes
        self.tolerance = tolerance
        self.random_state = random_state
        self.n_threads = n_threads
        self.device = device
        self.verbose = verbose

    def top_words(self, n_words: int = 10) -> list[list[str]]:
        """The names of each topic's most probable columns. An unused topic has none."""
        check_is_fitted(self)
        order = np.argsort(-self.components_, axis=1, kind="stable")[:, :n_words]
        words: list[list[str]] = self._column_names()[order].tolist()
        return [top * bool(is_used) for top, is_used in zip(words, self.used_topics_, strict=True)]

    def _adopt(self, design: _core.Design) -> None:
        super()._adopt(design)
        topics = design.summary.topics
        self.components_ = topics.components
        self.topic_shares_ = topics.shares
        self.used_topics_ = np.arange(len(topics.shares)) < len(topics.shares) - topics.n_unused
        self.log_likelihoods_ = topics.log_likelihoods
        self.converged_ = topics.converged

"""Names for what the estimators take."""

from typing import TYPE_CHECKING, Protocol, TypeAlias, Union

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from fewsense import _core
    from fewsense.estimator import Designer


class SparseMatrix(Protocol):
    def tocsr(self) -> object: ...


#: Samples x columns. A DataFrame is array-like.
Table: TypeAlias = ArrayLike | SparseMatrix
#: An estimator, or the design that it holds.
Model: TypeAlias = Union["Designer", "_core.Design"]

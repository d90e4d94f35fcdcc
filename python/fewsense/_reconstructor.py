"""What the estimators that rebuild whole rows share."""

from numpy.typing import ArrayLike

import fewsense
from fewsense._types import Table
from fewsense.estimator import Designer


class Reconstructor(Designer):
    """A design whose answer is the whole row."""

    def score(self, X: Table, y: ArrayLike | None = None) -> float:
        """One less the relative error, which is the error over that of predicting the mean."""
        self._rows(X)
        return 1 - float(fewsense.evaluate(self, X).value)

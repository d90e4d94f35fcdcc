"""What the estimators that rebuild whole rows share."""

from typing import Any

import scipy.sparse

from fewsense.estimator import Designer
from fewsense.evaluation import evaluate


class Reconstructor(Designer):
    """A design whose answer is the whole row."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The rows rebuilt from their readings: `decode(transform(X))`, for dense `X`."""
        # scikit-learn's checks want one value for each sparse row, or else a refusal.
        if scipy.sparse.issparse(X):
            raise ValueError(
                "predict would turn sparse rows into dense ones; "
                "if they fit in memory, use decode(transform(X))"
            )
        return super().predict(X, return_std)

    def score(self, X: Any, y: Any = None) -> float:
        """One less the relative error, which is the error over that of predicting the mean."""
        self._rows(X)
        return 1 - float(evaluate(self, X).value)

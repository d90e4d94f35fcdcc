"""What scoring costs beside a fit, and beside the same work through scikit-learn."""

from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import datasets
import fewsense as fs
from harness import Comparison


def _assessment(title, model, prepare):
    return Comparison(
        f"an assessment beside one fit, {title}",
        prepare,
        ours={
            "fit": lambda data: clone(model).fit(*data),
            "assess, with both baselines": lambda data: fs.assess(model, *data),
        },
        peers={"cross_val_score, no baselines": lambda data: cross_val_score(model, *data)},
    )


def _with_scikit_learn(data):
    model, X, y = data
    chances = model.predict_proba(X)
    predicted = model.classes_[chances.argmax(1)]
    scores = (metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.confusion_matrix)
    return [score(y, predicted) for score in scores], metrics.log_loss(y, chances)


def comparisons(folder):
    for name, model in [
        ("catdog", fs.SensorClassifier(10)),
        ("fashion_mnist", fs.SensorClassifier(20)),
        ("newsgroups", fs.CountClassifier(10)),
    ]:
        yield _assessment(name, model, lambda name=name: datasets.labelled(folder, name))

    def fitted():
        X, y = datasets.labelled(folder, "fashion_mnist")
        return fs.SensorClassifier(20, decoder="linear").fit(X[:1000], y[:1000]), X[1000:], y[1000:]

    yield Comparison(
        "scoring a classifier, fashion_mnist",
        fitted,
        ours={"evaluate, with intervals": lambda data: fs.evaluate(*data)},
        peers={"scikit-learn's metrics": _with_scikit_learn},
        repeats=3,
    )

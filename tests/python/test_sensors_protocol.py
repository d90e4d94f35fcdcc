"""The sensor estimators as scikit-learn estimators, and their design files."""

from sklearn.utils.estimator_checks import parametrize_with_checks

import fewsense as fs


@parametrize_with_checks(
    [
        fs.SensorClassifier(2),
        fs.SensorClassifier(2, method="sspoc"),
        fs.SensorRegressor(2),
        fs.SensorReconstructor(2),
        fs.SensorReconstructor(2, method="qr"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)

"""The scikit-learn checks that do not apply, for `parametrize_with_checks`."""

import fewsense as fs


def inapplicable_checks(estimator):
    if not isinstance(
        estimator, fs.CountTopics | fs.SensorReconstructor | fs.ProjectionReconstructor
    ):
        return {}
    names = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]
    return dict.fromkeys(names, "wants one number a row from predict, which gives several")

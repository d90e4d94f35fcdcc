"""The scikit-learn checks that do not apply, for `parametrize_with_checks`."""

import fewsense as fs


def inapplicable_checks(estimator):
    checks = {}
    is_published = estimator.method in ("qr", "sspoc")
    if not (is_published or isinstance(estimator, fs.SensorRegressor | fs.ProjectionReconstructor)):
        names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
        checks |= dict.fromkeys(names, "shuffles the rows, and so our folds")
    if isinstance(estimator, fs.CountTopics | fs.SensorReconstructor | fs.ProjectionReconstructor):
        names = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]
        checks |= dict.fromkeys(names, "wants one number a row from predict, which gives several")
    if isinstance(estimator, fs.CountClassifier):
        checks["check_class_weight_classifiers"] = "gives numbers that are not counts"
    return checks

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from estimators import BadRow, Estimator
from estimators.last_row import to_stored
from estimators.packing import pack
from tests.estimators.kinds.calibration import assert_about_95, covers

X, Y = load_wine(return_X_y=True)
every_covariance = pytest.mark.parametrize("covariance", ["shared", "full", "diagonal"])


def classifier(covariance="shared", **settings):
    return Estimator("gaussian_classifier", params={"covariance": covariance}, **settings)


def chances(estimator, features):
    answers = estimator.predict_many([{"x": row} for row in features])
    return np.array([list(answer["probabilities"].values()) for answer in answers])


@pytest.mark.parametrize(
    ("covariance", "reference"),
    [("shared", LinearDiscriminantAnalysis(solver="lsqr")), ("diagonal", GaussianNB(var_smoothing=0))],
)
def test_wine_against_scikit_learn(covariance, reference):
    assert_allclose(chances(classifier(covariance).update_many(Y, x=X), X), reference.fit(X, Y).predict_proba(X), 1e-6)


def test_full_covariances_of_wine_against_scipy():
    classes = [X[label == Y] for label in range(3)]
    scores = [
        stats.multivariate_normal(each.mean(0), np.cov(each.T, ddof=0)).logpdf(X) + np.log(len(each))
        for each in classes
    ]
    assert_allclose(chances(classifier("full").update_many(Y, x=X), X), special.softmax(scores, 0).T, 1e-6, 1e-300)


def test_coefficients_against_scikit_learn():
    features, labels = load_breast_cancer(return_X_y=True)
    fit = LinearDiscriminantAnalysis(solver="lsqr").fit(features[:, :8], labels)
    assert_allclose(
        classifier().update_many(labels, x=features[:, :8])["coefficients"], [*fit.intercept_, *fit.coef_[0]], 1e-6
    )


@pytest.mark.parametrize(("covariance", "accuracy"), [("shared", 0.92), ("full", 0.95), ("diagonal", 0.8)])
def test_digits_whose_classes_are_singular(covariance, accuracy):
    features, labels = load_digits(return_X_y=True)
    estimator = classifier(covariance).update_many(labels[::2], x=features[::2])
    assert (chances(estimator, features[1::2]).argmax(axis=1) == labels[1::2]).mean() > accuracy


@every_covariance
@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 25)], ids=["many", "few"])
def test_units_offsets_and_constant_features_change_nothing(covariance, rows):
    moved = np.column_stack([X[:, 0] * 1e-100, X[:, 1] * 1e100, X[:, 2] + 1e6, [5] * len(X)])
    expected = chances(classifier(covariance).update_many(Y[rows], x=X[rows, :3]), X[:, :3])
    assert_allclose(chances(classifier(covariance).update_many(Y[rows], x=moved[rows]), moved), expected, atol=1e-7)


@pytest.mark.parametrize("covariance", ["shared", "full"])
def test_a_repeated_feature_favours_no_class(covariance):
    repeated = np.column_stack([X[:, :2], 2 * X[:, 0]])
    expected = chances(classifier(covariance).update_many(Y, x=X[:, :2]), X[:, :2])
    assert_allclose(chances(classifier(covariance).update_many(Y, x=repeated), repeated), expected, atol=0.02)


@every_covariance
def test_one_row_a_class_leans_without_being_sure(covariance):
    found = classifier(covariance).update_many(["a", "b"], x=[0, 1]).predict(x=0)["probabilities"]["a"]
    assert 0.6 < found < 0.95


def test_far_from_the_data():
    estimator = classifier().update_many(Y[:130], x=X[:130, 0])
    assert chances(estimator, [[1e3], [1e140], [-1e140]]).tolist() == [[1, 0], [1, 0], [0, 1]]


@pytest.mark.parametrize("covariance", ["shared", "full"])
def test_intervals_cover(covariance):
    rng, hits = np.random.default_rng(0), []
    spread, means = np.array([[1, 0.5], [0.5, 2]]), np.array([[1.0, 0], [2.5, -1]])
    slopes = np.linalg.solve(spread, means[1] - means[0])
    coefficients = [np.log(0.3 / 0.7) - means.mean(axis=0) @ slopes, *slopes]
    for _ in range(400):
        labels = (rng.random(300) < 0.3) * 1
        features = means[labels] + rng.multivariate_normal([0, 0], spread, 300)
        found = classifier(covariance).update_many(labels, x=features).summary()["estimates"]
        share, mean = (
            {end: found[name][end]["1"] for end in ("lower", "upper")} for name in ("class_probabilities", "means")
        )
        hits.append([covers(share, 0.3), *covers(mean, means[1])])
        if covariance == "shared":
            hits[-1] += [*covers(found["coefficients"], coefficients)]
    assert_about_95(hits)


def test_a_class_goes_with_its_last_row_or_by_fading():
    retracted = classifier().update_many(Y[:131], x=X[:131]).update(None, x=X[130], replaces=2)
    faded = (
        classifier(half_life={"seconds": 1})
        .update("old", x=X[0], time=0)
        .update_many(Y[:130], x=X[:130], time=[99] * 130)
    )
    assert list(retracted["means"]) == list(faded["means"]) == ["0", "1"]
    with pytest.raises(BadRow, match="cannot have counted"):
        retracted.update(None, x=X[130], replaces=2)


def test_one_row_rewrites_one_class():
    estimator, before, after = classifier("full", half_life={"observations": 500}).update_many(Y, x=X), {}, {}
    pack(to_stored(estimator.model, estimator.state), before)
    pack(to_stored(estimator.model, estimator.update(1, x=X[60]).state), after)
    assert (len(after), len(after.keys() - before.keys())) == (3, 1)


def test_classes_are_limited():
    with pytest.raises(BadRow, match="one class too many") as refusal:
        classifier().update_many(range(300), x=np.arange(300.0))
    assert refusal.value.row == 256

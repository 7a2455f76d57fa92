import numpy as np
from sklearn import metrics

from densefit import plot


def counts_of(ax):
    return [int(text.get_text().replace(",", "")) for text in ax.texts]


def test_counts_agree_with_scikit_learn(ax, classifier, frame, grade):
    plot.confusion_matrix(classifier, frame, grade, ax=ax)
    assert counts_of(ax) == metrics.confusion_matrix(grade, classifier.predict(frame)).ravel().tolist()
    assert [text.get_text() for text in ax.get_yticklabels()] == classifier.classes_.tolist()


def test_held_out_counts_only_held_out_rows(ax, classifier, frame, grade):
    held = ~np.isnan(classifier.oof_prediction_[:, 0])
    predicted = classifier.classes_[classifier.oof_prediction_[held].argmax(axis=1)]
    plot.confusion_matrix(classifier, frame, grade, target="top", held_out=True, ax=ax)
    assert (
        counts_of(ax) == metrics.confusion_matrix(grade[held] == "top", predicted == "top").ravel().tolist()
    )


def test_one_of_several_labels(ax, linear):
    X, y = np.random.default_rng(0).normal(size=(2, 200, 2))
    plot.confusion_matrix(linear(np.eye(2), "bernoulli"), X, y > 0, target=1, ax=ax)
    assert counts_of(ax) == metrics.confusion_matrix(y[:, 1] > 0, X[:, 1] > 0).ravel().tolist()


def test_rare_classes_are_pooled(ax, linear):
    y = np.concatenate([np.arange(50), np.arange(31, 50)])
    plot.confusion_matrix(linear(np.eye(50), "categorical"), np.eye(50)[y], y, ax=ax)
    assert [text.get_text() for text in ax.get_xticklabels()] == [*map(str, range(31, 50)), "(31 others)"]
    np.testing.assert_array_equal(ax.collections[0].get_array(), np.eye(20))

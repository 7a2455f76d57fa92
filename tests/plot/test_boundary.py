import numpy as np
import pytest
from scipy import sparse

from densefit import plot


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_logistic_regression_gives_its_own_line(ax, linear, container):
    X = np.random.default_rng(0).normal(size=(101, 3)) + np.array([0, 0.3, 0])
    net = linear([1.0, 4.0, -2.0], "bernoulli")
    plot.decision_boundary(net, container(X), X[:, 0] > 0, columns=(2, 0), ax=ax)
    x2, x0 = ax.collections[0].get_paths()[0].vertices.T
    typical = np.median(X[:, 1]) if container is np.asarray else 0
    assert len(x0) > 50
    np.testing.assert_allclose(x0 + 4 * typical - 2 * x2, 0, atol=1e-3)


def test_raw_columns_and_named_classes(ax, classifier, frame, grade):
    plot.decision_boundary(classifier, frame, grade, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$size^$", "_gaps")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == classifier.classes_.tolist()


def test_one_class_everywhere_has_no_line(ax, linear):
    plot.decision_boundary(linear([0.0, 0.0], "bernoulli"), np.ones((3, 2)), ax=ax)
    assert len(ax.collections) == 1


def test_a_category_is_refused(ax, classifier, frame):
    with pytest.raises(ValueError, match=r"two different number columns.*'kind' \(a category\)"):
        plot.decision_boundary(classifier, frame, columns=["kind", "years"], ax=ax)

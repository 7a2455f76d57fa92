import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from densefit.formula import Graph, detach, differentiate, logsumexp, sigmoid, softplus, symbols

UNARY = [np.tanh, np.sin, np.negative, np.square, sigmoid, softplus, special.ndtr, lambda a: np.log1p(a * a)]
BINARY = [np.add, np.subtract, np.multiply, np.logaddexp, lambda a, b: a / (1 + b * b)]
LEAVES = st.sampled_from(
    [lambda x, y: x, lambda x, y: y, lambda x, y: 0.0, lambda x, y: 1.0, lambda x, y: -0.7]
)
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(lambda f, a: lambda *v: f(a(*v)), st.sampled_from(UNARY), inner),
        st.builds(lambda f, a, b: lambda *v: f(a(*v), b(*v)), st.sampled_from(BINARY), inner, inner),
    ),
    max_leaves=8,
)
X, Y = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 30))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(EXPRESSIONS, EXPRESSIONS)
def test_random_expressions_compile_with_their_derivatives(compiled, first, second):
    def formula(x, y):
        return first(x + second(x, y), y)

    inputs = symbols([False, False])
    result = formula(*inputs)
    value, by_x, by_y = compiled(Graph.of([result, *differentiate(result, inputs)]), np.float64, X, Y)
    np.testing.assert_allclose(value, formula(X, Y), rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(by_x, (formula(X + 1e-6, Y) - formula(X - 1e-6, Y)) / 2e-6, 1e-5, 1e-7)
    np.testing.assert_allclose(by_y, (formula(X, Y + 1e-6) - formula(X, Y - 1e-6)) / 2e-6, 1e-5, 1e-7)


def slope(formula, x, wide=False):
    inputs = symbols([wide])
    return Graph.of(differentiate(formula(*inputs), inputs)).evaluate(np.array(x))[0]


def test_the_rejected_branch_of_where_cannot_poison_the_gradient():
    assert slope(lambda x: np.where(x > 0, np.sqrt(x), 0.0), [-1.0, 0.0, 4.0]).tolist() == [0, 0, 0.25]


def test_detach_stops_the_gradient():
    assert slope(lambda x: x * detach(x), [3.0]).tolist() == [3]


def test_reductions_over_targets():
    x = [[0.5, -1.0, 2.0], [1e4, 0.0, -1e4]]
    np.testing.assert_allclose(slope(logsumexp, x, wide=True), special.softmax(x, axis=1))
    assert slope(lambda x: np.max(x, axis=-1), x, wide=True).tolist() == [[0, 0, 1], [1, 0, 0]]

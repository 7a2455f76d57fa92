"""Units that start equal stay equal. A small learning rate crawls, and a large one overshoots."""

import matplotlib.pyplot as plt
import numpy as np

from densefit import SGD, Network, plot

X = np.random.default_rng(0).normal(size=(200, 2))
y = X[:, 0] * X[:, 1]
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")

spread, final_loss = {}, {}
for start in ("equal", "random"):
    net = Network([2, 8, 1], "tanh", random_state=0, dtype="float64")
    if start == "equal":
        net.weights = [0.3, 0.3]
    history = net.fit(X, y, SGD(0.03), epochs=200)
    spread[start], final_loss[start] = np.ptp(net.weights[0], axis=0).max(), net.loss(X, y)
    plot.learning_curves(history, label=f"{start} start: units differ by {spread[start]:.1f}", ax=left)

# A linear model's loss is a bowl, and descent on it converges only below the rate 2 / curvature.
y = X @ [2.0, -1.0] + 0.3 * y
with_bias = np.column_stack([X, np.ones(len(X))])
limit = 2 / np.linalg.eigvalsh(2 * with_bias.T @ with_bias / len(X)).max()
losses = {}
for name, rate in {"too small": 0.005 * limit, "about right": 0.2 * limit, "too large": 1.03 * limit}.items():
    net = Network([2, 1], random_state=0)
    history = net.fit(X, y, SGD(rate), batch_size=None, epochs=50)
    losses[name] = history.loss
    plot.learning_curves(history, label=f"rate {rate:.2g}: {name}", ax=right)
right.set_yscale("log")
plt.show()

"""No line separates two rings, so logistic regression fails where one hidden layer succeeds."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

from densefit import Adam, Network, plot

X, y = make_circles(1000, noise=0.1, factor=0.45, random_state=0)
train, test = slice(500), slice(500, None)

figure, axes = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
accuracy = {}
for ax, (name, sizes) in zip(axes, [("Logistic regression", [2, 1]), ("MLP", [2, 16, 1])], strict=True):
    net = Network(sizes, "tanh", "bernoulli", random_state=0)
    net.fit(X[train], y[train], Adam(0.02), epochs=100)
    accuracy[name] = np.mean((net.predict(X[test])[:, 0] > 0.5) == y[test])
    plot.decision_boundary(net, X[test], y[test], ax=ax)
    ax.set_title(f"{name}: {accuracy[name]:.0%} right", loc="left")
plt.show()

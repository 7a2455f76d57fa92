"""A wide network memorises the noise in 100 rows. L1, L2 and early stopping each cure that."""

import matplotlib.pyplot as plt
import numpy as np

from densefit import Adam, Network, plot

generator = np.random.default_rng(0)
X = generator.uniform(-2, 2, (2400, 4))
y = 2 * np.sin(X[:, 0]) + generator.normal(0, 0.7, len(X))  # Three of the four columns are useless.
train, val, test = slice(100), slice(100, 400), slice(400, None)

cures = {"No cure": {}, "L1": {"l1": 0.025}, "L2": {"l2": 0.03}, "Early stopping": {"patience": 30}}
figure, axes = plt.subplots(1, 4, figsize=(13, 3.6), sharey=True, layout="constrained")
train_error, test_error = {}, {}
for ax, (name, cure) in zip(axes, cures.items(), strict=True):
    net = Network([4, 64, 64, 1], "tanh", random_state=0)
    history = net.fit(X[train], y[train], Adam(0.003), 25, epochs=600, X_val=X[val], y_val=y[val], **cure)
    train_error[name], test_error[name] = net.loss(X[train], y[train]), net.loss(X[test], y[test])
    plot.learning_curves(history, ax=ax)
    ax.set(title=f"{name}: test error {test_error[name]:.2f}", ylim=(0, 1.8))
plt.show()

"""Backpropagation by hand. Sigmoids shrink the gradient at each layer, and an inactive ReLU passes none."""

import matplotlib.pyplot as plt
import numpy as np

from densefit import Network, plot

generator = np.random.default_rng(0)
X = generator.normal(size=(300, 16))
y = np.sin(X[:, :1]) + X[:, 1:2]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
slopes = {"sigmoid": lambda h: h * (1 - h), "relu": lambda h: h > 0}
mismatch, first_over_last = {}, {}
for name, slope in slopes.items():
    net = Network([16] * 10 + [1], name, random_state=0, dtype="float64")
    # Both get He's weights. By default a sigmoid network starts from larger ones, against this very fault.
    net.weights = [generator.normal(0, np.sqrt(2 / 16), W.shape) for W in net.weights]
    trace = net.trace(X, y)
    below = [X, *trace.h]

    dz, by_hand = 2 * (trace.z[-1] - y) / len(X), []
    for layer in reversed(range(len(net.weights))):
        by_hand.insert(0, dz.T @ below[layer])
        dz = dz @ net.weights[layer] * slope(below[layer])

    dW, db = net.gradients(X, y)
    mismatch[name] = max(np.abs(a - b).max() for a, b in zip(by_hand, dW, strict=True))
    first_over_last[name] = np.linalg.norm(dW[0]) / np.linalg.norm(dW[-1])
    plot.gradient_sizes(net, X, y, label=name, ax=left)

# A ReLU that is off for every row gets no gradient, so training can never turn it on through its own weights.
net.biases[0][:4] = -20
active = (net.trace(X, y).z[0] > 0).mean(axis=0)
unit_gradient = np.linalg.norm(net.gradients(X, y)[0][0], axis=1)
bars = right.bar(np.arange(1, 17), unit_gradient, color="C1")
right.bar_label(bars, [f"{share:.0%}" for share in active], fontsize=7)
right.set(
    xlabel="ReLU of the first layer, with the share of rows it is on for", ylabel="Size of its gradient"
)
right.set_xticks(np.arange(1, 17))
plt.show()

"""Softplus is within log(2)/k of ReLU. ELU's slope jumps by 1 - alpha at zero: a kink, unless alpha is 1."""

import matplotlib.pyplot as plt
import numpy as np

from densefit import ELU, Network, Softplus, plot

z = np.linspace(-3, 3, 601)
gap = {k: np.max(Softplus(k)(z) - np.maximum(z, 0)) for k in (1, 3, 10)}

jump = {}
for alpha in (0.5, 1.0, 2.0):
    unit = Network([1, 1, 1], ELU(alpha), dtype="float64")
    unit.weights = [[[1.0]], [[1.0]]]  # The network now computes the activation alone.
    below, above = unit.input_gradient([[-1e-9], [1e-9]])[:, 0]
    jump[alpha] = above - below

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
plot.activations(*map(Softplus, gap), "relu", limit=2, ax=left)
left.set_title("Largest gap to ReLU: " + ", ".join(f"{size:.2f}" for size in gap.values()))
plot.activations(*map(ELU, jump), limit=2, ax=right)
right.set_title("Jump in slope at 0: " + ", ".join(f"{size:.1f}" for size in jump.values()))
plt.show()

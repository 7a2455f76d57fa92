"""Since sigmoid(z) = (1 + tanh(z / 2)) / 2, every sigmoid network is also a tanh network."""

import matplotlib.pyplot as plt
import numpy as np

from densefit import Adam, Network

x = np.linspace(-3, 3, 200)[:, None]
original = Network([1, 12, 12, 1], "sigmoid", random_state=0, dtype="float64")
original.fit(x, np.sin(2 * x), Adam(0.02), epochs=100)

rewritten = Network(original.sizes, "tanh", dtype="float64")
for layer, (W, b) in enumerate(zip(original.weights, original.biases, strict=True)):
    if layer > 0:  # Its inputs were (1 + t) / 2, and are now t.
        W, b = W / 2, b + W.sum(axis=1) / 2
    if layer < len(original.weights) - 1:  # Its tanh needs z / 2.
        W, b = W / 2, b / 2
    rewritten.weights[layer], rewritten.biases[layer] = W, b
difference = np.abs(original.predict(x) - rewritten.predict(x)).max()

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(x, original.predict(x), linewidth=6, alpha=0.4, label="Trained with sigmoid")
ax.plot(x, rewritten.predict(x), "k--", label="Rewritten with tanh")
ax.set(xlabel="x", ylabel="Prediction", title=f"Largest difference: {difference:.0e}")
ax.legend()
plt.show()

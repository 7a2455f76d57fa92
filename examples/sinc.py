"""One hidden layer approximates sin(x)/x on [-10, 10], and more closely the wider it is."""

import matplotlib.pyplot as plt
import numpy as np

from densefit import Adam, Network

generator = np.random.default_rng(0)
x, grid = generator.uniform(-10, 10, (1000, 1)), np.linspace(-10, 10, 500)[:, None]
y, truth = np.sinc(x / np.pi), np.sinc(grid / np.pi)

figure, (curves, residuals) = plt.subplots(2, figsize=(7, 6), sharex=True, layout="constrained")
curves.plot(grid, truth, color="0.8", linewidth=5, label="sin(x)/x")
error = {}
for width in (10, 100, 1000):
    net = Network([1, width, 1], "relu", random_state=0)
    # A ReLU bends where w x + b = 0. Zero biases would put every bend at 0, so spread them out.
    net.biases[0] = -net.weights[0][:, 0] * np.linspace(-1, 1, width)
    net.fit(x / 10, y, Adam(0.1 / width**0.5, schedule="cosine"), epochs=300)
    predicted = net.predict(grid / 10)
    error[width] = np.sqrt(np.mean((predicted - truth) ** 2))
    curves.plot(grid, predicted, linewidth=1.2, label=f"{width:,} units: RMSE {error[width]:.2g}")
    residuals.plot(grid, predicted - truth, linewidth=1.2)
curves.legend()
residuals.set(xlabel="x", ylabel="Error")
plt.show()

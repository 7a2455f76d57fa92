"""Where noise grows with x, one width of interval is wrong at both ends. A Gaussian likelihood learns it.

Given a path, this saves the picture there: `python examples/growing_noise.py docs/images/intervals.png`.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from densefit import Regressor

generator = np.random.default_rng(0)
x = generator.uniform(0, 10, 8000)
y = 2 * np.sin(x) + generator.normal(0, 0.1 + 0.2 * x)
(x, x_new), (y, y_new) = np.split(x, 2), np.split(y, 2)
grid = np.linspace(0, 10, 300)

figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
coverage = {}
for ax, likelihood in zip(axes, ["squared_error", "gaussian"], strict=True):
    model = Regressor(likelihood, recipe="plain", n_members=3, random_state=0).fit(x[:, None], y)
    low, high = model.predict_interval(x_new[:, None], coverage=0.9).T
    inside = (low <= y_new) & (y_new <= high)
    coverage[likelihood] = quiet, noisy = inside[x_new < 3].mean(), inside[x_new > 7].mean()

    ax.fill_between(grid, *model.predict_interval(grid[:, None]).T, alpha=0.22, lw=0, label="90% interval")
    ax.plot(grid, model.predict(grid[:, None]), label="Mean")
    ax.scatter(x_new[:700], y_new[:700], 5, np.where(inside[:700], "0.35", "C3"), lw=0, label="New rows")
    ax.set_title(
        f'likelihood="{likelihood}"\nholds {quiet:.0%} where x < 3, {noisy:.0%} where x > 7', size=11
    )
    ax.set(xlabel="x", xlim=(0, 10))
axes[0].set_ylabel("y")
axes[0].legend(loc="lower left", fontsize="small", frameon=False)
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=100)
else:
    plt.show()

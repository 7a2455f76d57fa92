"""Claims per policy, where policies run for different times. The model learns a rate per year."""

import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa

from densefit import Regressor, plot

generator = np.random.default_rng(0)
n = 20_000
age, years = generator.uniform(18, 80, n), generator.uniform(0.1, 2, n)
area = generator.choice(["city", "town", "country"], n)
true_rate = (0.12 + 0.5 * np.exp((18 - age) / 10)) * np.where(area == "city", 1.8, 1)
claims = generator.poisson(true_rate * years)
policies = pa.table({"age": age, "area": area, "years": years})
old, new = slice(n // 2), slice(n // 2, None)

model = Regressor(exposure="years", n_members=3, random_state=0).fit(policies[old], claims[old])
expected = model.predict(policies[new])
twice_as_long = model.predict(pa.table({"age": age, "area": area, "years": 2 * years})[new])
actual_over_expected = claims[new].sum() / expected.sum()
rate_error = np.mean(np.abs(expected / years[new] / true_rate[new] - 1))

figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
plot.actual_vs_expected(model, policies[new], claims[new], ax=axes[0])
plot.partial_dependence(model, policies[new], "age", ax=axes[1])
plot.partial_dependence(model, policies[new], "area", ax=axes[2])
for ax in axes:
    ax.set_ylabel("Claims per year")
figure.suptitle(
    f"Actual claims are {actual_over_expected:.0%} of expected. "
    f"Twice the years gives {np.mean(twice_as_long / expected):.2f} times the claims."
)
plt.show()

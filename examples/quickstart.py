"""Fit scikit-learn's diabetes table, save the model, and predict intervals for patients it has not seen."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from densefit import Regressor, load

X, y = load_diabetes(return_X_y=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=42)
Regressor(random_state=0).fit(X_train, y_train).save("diabetes.densefit")

model = load("diabetes.densefit")
mean = model.predict(X_test)
lower, upper = model.predict_interval(X_test, coverage=0.9).T
rmse, constant_rmse = (np.sqrt(np.mean((y_test - guess) ** 2)) for guess in (mean, y_train.mean()))
coverage = np.mean((lower <= y_test) & (y_test <= upper))

print(f"Fitted disease progression on {len(y_train)} patients, and saved diabetes.densefit.\n")
print("actual  predicted  90% interval")
for row in range(5):
    print(f"{y_test[row]:6.0f}  {mean[row]:9.0f}  {lower[row]:4.0f} to {upper[row]:4.0f}")
print(f"\nOn {len(y_test)} new patients: RMSE {rmse:.1f}, against {constant_rmse:.1f} for a constant.")
print(f"The 90% intervals hold {coverage:.0%} of their values.")

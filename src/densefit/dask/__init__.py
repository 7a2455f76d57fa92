"""Fit and predict on Dask DataFrames and arrays. It needs the extra `densefit[dask]`."""

try:
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError("densefit.dask needs Dask: pip install 'densefit[dask]'") from error

from densefit.dask.estimators import DaskClassifier, DaskRegressor

__all__ = ["DaskClassifier", "DaskRegressor"]

"""Fits on tables that are never in memory at once: streamed from files, or spread over a Dask cluster."""

from densefit.estimators.large.driver import fit_parts
from densefit.estimators.large.files import fit_files

__all__ = ["fit_files", "fit_parts"]

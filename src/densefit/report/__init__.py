"""One self-contained HTML page about a fitted model."""

from densefit.report.contents import write_report

__all__ = ["write_report"]

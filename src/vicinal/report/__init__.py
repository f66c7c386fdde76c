"""The HTML report: one file, with no script and no request."""

from vicinal.report.page import write_report

__all__ = ["write_report"]

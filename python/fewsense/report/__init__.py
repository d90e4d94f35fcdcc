"""One self-contained HTML page about a design, for whoever pays for the hardware."""

from fewsense.report.sections import report_html, write_report

__all__ = ["report_html", "write_report"]

"""One self-contained HTML page for triage."""

from corrobot.report.page import write

__all__ = ["write"]

"""Charts, each returned as an SVG data URI. They draw summaries, never single rows."""

from olsaudit.report.charts import designs, estimates, slopes, weighting

__all__ = ["designs", "estimates", "slopes", "weighting"]

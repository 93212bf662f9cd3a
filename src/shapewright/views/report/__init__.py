"""The HTML report. Python gathers the data, and the page's own scripts lay it out."""

from shapewright.views.report.data import page_data
from shapewright.views.report.page import page_html

__all__ = ["page_data", "page_html"]

"""The HTML report: what is gathered while scoring, its charts, and the page."""

"""Reviewing results: the web page, search, the report and exported clips."""

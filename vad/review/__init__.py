"""Looking at results: the page, search, the report and exported clips."""

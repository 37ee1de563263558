"""Events, status and verdicts, as the commands and the review page read them."""

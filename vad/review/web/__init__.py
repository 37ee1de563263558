"""The review page's HTTP server. The page itself is in `vad/review/page`."""

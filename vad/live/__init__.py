"""`vad watch`: a live stream is recorded in segments, and each is scanned as it ends."""

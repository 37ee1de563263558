"""Watching a live stream: it is recorded in segments, and each is scanned as it ends."""

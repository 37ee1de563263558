"""Reads video files into frames with true times, and writes excerpts and copies."""

"""Bytes to timed frames."""

"""Timed frames to samples."""

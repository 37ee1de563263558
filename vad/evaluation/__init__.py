"""Timelines and labels to metrics and plots."""

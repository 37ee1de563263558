"""Computes metrics and plots from timelines and labels."""

"""Samples to vectors."""

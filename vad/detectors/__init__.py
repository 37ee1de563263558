"""Vectors and motion to scores."""

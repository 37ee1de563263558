"""Detectors, which turn a video's embeddings and motion into an anomaly score for each step."""

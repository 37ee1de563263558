"""Encoders, which turn pictures and clips into embeddings."""

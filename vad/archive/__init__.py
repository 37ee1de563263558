"""Reads an archive's files and paths: which are videos, of which camera, and from when."""

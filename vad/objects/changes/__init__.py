"""Finds lasting changes in a camera's stored frames: what was left, taken or altered."""

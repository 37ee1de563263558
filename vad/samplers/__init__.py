"""Samplers, which choose the decoded frames that are stored for encoding."""

"""Splits, segments and the fine-tuning loop. Nothing here sees the store or Ray."""

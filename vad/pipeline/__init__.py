"""Spreads the stages over Ray."""

"""Training and evaluation against a store."""

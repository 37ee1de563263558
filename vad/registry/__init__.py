"""The recipes and trained models that a store holds."""

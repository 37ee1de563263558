"""The stages of a recipe, and all else that a worker runs."""

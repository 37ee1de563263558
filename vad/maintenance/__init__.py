"""Commands that change a store without scanning: prune and import."""

"""The networks behind the encoders. They are slow to import, so each is imported on first use."""

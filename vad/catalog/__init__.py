"""What the store knows of each source file: its identity, camera, time and gaps."""

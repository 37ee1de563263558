"""What moved in a video's frames, where and how fast: arrays in and out."""

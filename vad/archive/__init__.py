"""What is there: the files of a source, and the camera that each belongs to."""

"""The `novelty` detector, which finds what a camera has seldom shown in that part of its frame."""

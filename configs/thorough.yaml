# For counts and crowds: while anything moves, it looks for objects up to five times a second.
objects:
  size: 640
  new_every_s: 0.2
  known_every_s: 0.2

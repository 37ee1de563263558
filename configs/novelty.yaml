# Needs no labels, and can learn from normal footage. docs/methods.md explains each key.
objects: false

sampler:
  name: copy
  most_fps: 12.5
  longest_side: 480
  codec: h264
  crf: 20

encoder:
  name: flow

detector:
  name: novelty

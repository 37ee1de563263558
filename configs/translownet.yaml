# Learns from video labels with `vad train`. docs/methods.md explains each key.
objects: false

sampler:
  name: copy
  every: 6
  longest_side: 448
  crf: 18
  boxes: mog2

encoder:
  name: x3d-s

detector:
  name: mil

training:
  epochs: 60
  patience: 10
  batch_size: 60

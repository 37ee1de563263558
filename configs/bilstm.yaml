# Learns from video labels with `vad train`. docs/methods.md explains each key.
objects: false

sampler:
  name: copy
  scale: 0.5
  codec: h265
  crf: 28

encoder:
  name: timm
  model: resnet50.a1_in1k
  size: 224

sum_of: 15

detector:
  name: bilstm

training:
  epochs: 60
  patience: 10
  batch_size: 60

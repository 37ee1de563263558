# Learns from the labels of short clips with `vad train`. docs/methods.md explains each key.
objects: false

sampler:
  window_s: 1.0
  enhance: [clahe, gamma]

encoder:
  name: timm
  model: vgg16.tv_in1k
  size: 224

detector:
  name: svm

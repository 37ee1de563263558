# Fine-tuned on key frames by `vad train`. docs/training.md explains each key.
objects: false

encoder:
  name: timm
  model: vgg19.tv_in1k
  size: 224

detector:
  name: head
  hidden: 1024
  dropout: 0.3

training:
  learning_rate: 2.0e-5

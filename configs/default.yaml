# Needs no training. docs/recipes.md explains each key.
step_s: 1.0
chunk_s: 240.0

sampler:
  name: dfpicker
  window_s: 2.0
  stride_s: 0.2
  dilation_s: 0.2
  keep: 1
  method: absdiff

encoder:
  name: siglip
  model: google/siglip-base-patch16-224

objects:
  model: facebook/detr-resnet-50

detector:
  name: fused
  prompts: prompts/crime.yaml

sensitivity: 0.5

events:
  merge_gap_s: 30.0
  pad_s: 3.0

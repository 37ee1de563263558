# Trained in seconds by `vad train`, on what a scan has stored. docs/training.md explains it.
objects: false

detector:
  name: probe
  prompts: prompts/crime.yaml

training:
  pooling: auto

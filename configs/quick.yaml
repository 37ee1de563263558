# For triage: it decodes keyframes, and only the stretches between two that differ.
objects: false

skip_up_to_s: 10.0

sampler:
  window_s: 5.0
  still_every_s: 120.0

# A small Mesh R-CNN on generated furniture: no dataset needed, about 30 minutes on 2 cores
extends: meshrcnn_pix3d
preset: cpu
data:
  root: data/furniture
  split: generated
  generate: {}
trainer:
  max_steps: 4000

# A small Mesh R-CNN on generated furniture: no dataset needed, about 25 minutes on 2 cores
extends: meshrcnn_pix3d
preset: cpu
data:
  root: data/furniture
  split: generated
  generate: {}

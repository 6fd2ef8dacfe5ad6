# A small single-object Mesh R-CNN on generated furniture: no dataset needed, about 20 minutes on 2 cores
extends: meshrcnn_shapenet
preset: cpu
data:
  root: data/renderings
  generate: {side: 137, views: 6}
trainer: {val_check_interval: 0.25}

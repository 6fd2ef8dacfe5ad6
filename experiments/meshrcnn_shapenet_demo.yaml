# A small single-object Mesh R-CNN on generated furniture: no dataset needed, about 23 minutes on 2 cores
extends: meshrcnn_shapenet
preset: cpu
data:
  root: data/renderings
  generate: {side: 137, views: 6}
model:
  voxel: {threshold: 0.3}
  mesh: {smooth: true, graph_convs: 2, regions_per_image: 0.25}
  loss: {edge: 0, normal: 0.3}
trainer: {val_check_interval: 0.25, limit_val_batches: 8}

# Mesh R-CNN on ShapeNet, one object an image, by the recipe of the authors' released model
paper: meshrcnn
data:
  root: data/shapenet
  layout: shapenet
  classes: []
  short_side: 137
  flip: false
  batch_size: 64
  device_batch_size: 8
model:
  voxel: {size: 48}
  mesh: {start_after: 100}
  loss: {voxel: 1, normal: 0, edge: 0.2, over_stages: mean}
  optimizer: {name: adam, lr: 0.0001, beta2: 0.999, weight_decay: 0}
trainer:
  max_epochs: 25
  val_check_interval: 0.1
presets:
  cpu:
    data: {short_side: 137, flip: true, batch_size: 12, device_batch_size: 12}
    model:
      encoder: {backbone: resnet18, compact: true}
      voxel: {size: 32, channels: 64, layers: 1, normalized: true, threshold: 0.3}
      mesh: {points: 2000, regions_per_image: 0.33, start_after: 200}
      loss: {voxel: 10, chamfer: 5, edge: 10, normal: 0.03, distance: euclidean}
      optimizer: {lr: 0.003}
    trainer: {max_steps: 4600, gradient_clip_val: 1}
  small:
    data: {short_side: 137, flip: true}
    model:
      encoder: {backbone: resnet18, frozen_stages: 3}
      voxel: {channels: 64}
      mesh: {start_after: 200}
      loss: {normal: 0.015, edge: 1}  # in so short a run, the paper's weights leave the surface spiky
    trainer: {gradient_clip_val: 1, val_check_interval: 0.25}

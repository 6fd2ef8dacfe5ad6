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
    data: {short_side: 96, flip: true}
    model:
      encoder: {backbone: resnet18}
      voxel: {size: 32, channels: 64, layers: 2}
      loss: {chamfer: 30, edge: 6}

# Unsup3D on CelebA's faces, by the paper's recipe
paper: unsup3d
data:
  root: data/celeba
  layout: celeba
  batch_size: 64
  workers: 2
model:
  optimizer: {name: adam, lr: 0.0001, beta2: 0.999, weight_decay: 0.0005}
trainer:
  max_epochs: 30
  gradient_clip_val: 5  # not in the paper, whose gradients explode on current hardware

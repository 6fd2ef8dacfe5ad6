# Unsup3D on CelebA's faces, by the paper's recipe
paper: unsup3d
data:
  root: data/celeba
  layout: celeba
  batch_size: 64
  workers: 2
model:
  # Not in the paper. Without these, depth can fill with ripples or creases, and the pose run to its limit.
  dome: 0.7
  coarse_depth_steps: 500
  loss: {mean_view: 2}
  optimizer: {name: adam, lr: 0.0001, beta2: 0.999, weight_decay: 0.0005}
trainer:
  max_epochs: 30
  gradient_clip_val: 5  # not in the paper, whose gradients explode on current hardware

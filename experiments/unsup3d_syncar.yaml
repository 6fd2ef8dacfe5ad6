# Unsup3D on the authors' rendered cars, by the paper's recipe
extends: unsup3d_celeba
data: {root: data/syncar, layout: folder, crop: [8, 14, 100, 100]}
model:
  dome: 0
  coarse_depth_steps: 0
  confidence: false
  border_depth: 1.08
  least_diffuse: 0.5
  loss: {flip: 1, feature: 0.01, smooth: 0.1, mean_view: 0}
trainer: {max_epochs: 100}

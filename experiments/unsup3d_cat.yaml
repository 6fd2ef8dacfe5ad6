# Unsup3D on the authors' cat faces, by the paper's recipe
extends: unsup3d_celeba
data: {root: data/cat_combined, layout: folder, crop: 170}
model:
  max_depth_shift: 0.1
  loss: {full_flip_until: 0.05}  # ten epochs
trainer: {max_epochs: 200}

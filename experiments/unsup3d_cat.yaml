# Unsup3D on the authors' cat faces, by the paper's recipe
extends: unsup3d_celeba
data: {root: data/cat_combined, layout: folder, crop: 170}
model:
  max_depth_shift: 0.1
  loss: {full_flip_until: 0.05}  # ten epochs
trainer: {max_epochs: 200}
presets:
  cpu:  # as for unsup3d_folder, where these keep cats' heads from coming out hollow
    model:
      template: {dome_until: 0.15}
      max_shift: 0.06
      max_depth_shift: 0.25
      loss: {contrast: 3}

# Unsup3D on your own folder of roughly framed photos of one kind of object
extends: unsup3d_celeba
data: {root: data/photos, layout: folder}
model: {max_depth_shift: 0.1}
trainer: {max_steps: 30000}
presets:
  cpu:  # real photos are framed more loosely than rendered ones, and vary more in colour than in layout
    model:
      template: {dome_until: 0.15}
      max_shift: 0.06
      max_depth_shift: 0.25
      loss: {contrast: 3}
    trainer: {max_steps: 3000}

# Unsup3D on the authors' rendered faces, which have true depth, by the paper's recipe
extends: unsup3d_celeba
data: {root: data/synface, layout: synface, crop: 170}
presets:
  cpu:
    model:
      template: {depth_changes: 64, width: 32}
      max_shift: 0.06
      loss: {facing: 2}
    trainer: {max_steps: 10000}

# A small Unsup3D on generated carnival masks with true depth: no dataset needed, about 2 minutes on 2 cores
extends: unsup3d_synface
preset: cpu
data:
  root: data/masks
  crop: null
  generate: {}
model:
  # A round outline looks the same from any side. Without these, turns come out half their size and the relief too deep.
  loss: {contrast: 3, smooth: 3}
trainer: {max_steps: 600}  # a longer run drifts that way all the same

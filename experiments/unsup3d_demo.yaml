# A small Unsup3D on generated carnival masks with true depth: no dataset needed, about 5 minutes on 2 cores
extends: unsup3d_synface
preset: cpu
data:
  root: data/masks
  crop: null
  generate: {}
trainer: {max_steps: 2000}

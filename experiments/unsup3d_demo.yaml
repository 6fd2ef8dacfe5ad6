# A small Unsup3D on generated cartoon heads with true depth: no dataset needed, about 3 minutes on 2 cores
extends: unsup3d_synface
preset: cpu
data:
  root: data/heads
  crop: null
  generate: {subject: heads, train: 5000}
model:
  template: {depth_changes: 48, width: 24}
  max_shift: 0.08
  border_depth: 1.09
  loss: {facing: 3}
trainer: {max_steps: 1500}

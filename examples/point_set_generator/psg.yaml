# A point set generator on the generated renderings
paper: psg.py:PAPER
data:
  root: data/renderings
  layout: shapenet
  generate: {side: 137, views: 6}
  classes: []
  short_side: 64
  batch_size: 32
  workers: 0
model:
  optimizer: {name: adamw, lr: 0.001, weight_decay: 0.05, warmup: 0.03, decay: 0.6}
trainer:
  max_steps: 1000

# Visual Dynamics on generated circles, squares and triangles, at the paper's size
paper: dynamics
data:
  generate: {}
  batch_size: 32
  workers: 2
model:
  optimizer: {name: adam, lr: 0.001, beta2: 0.999, weight_decay: 0, warmup: 0.01, decay: 0.3}
trainer:
  max_epochs: 128
  gradient_clip_val: 5

# Visual Dynamics on generated circles, squares and triangles, at the paper's size
paper: dynamics
data:
  generate: {}
  batch_size: 32
  workers: 2
model:
  # Without these, the KL term silences the code before the decoder has learnt to use it, or the code goes by colour.
  pyramid: {head_start: true, shuffle_colors: true}
  loss: {kl: 0.003, hold: 0.35, warmup: 0.15}
  optimizer: {name: adam, lr: 0.001, beta2: 0.999, weight_decay: 0, warmup: 0.01, decay: 0.3}
trainer:
  max_epochs: 128
  gradient_clip_val: 5
presets:
  small:
    data:
      generate: {train: 200000}  # so that no pair is seen twice

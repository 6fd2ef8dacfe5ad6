# Mesh R-CNN on Pix3D's S1 split, by the paper's recipe
paper: meshrcnn
data:
  root: data/pix3d
  split: s1
  batch_size: 16
  device_batch_size: 2  # as on the paper's eight GPUs; fewer devices accumulate gradients
model:
  optimizer:
    name: sgd
    lr: 0.02
    warmup: 0.09091            # 1,000 steps
    drops: [0.72727, 0.90909]  # at steps 8,000 and 10,000
trainer:
  max_steps: 11000

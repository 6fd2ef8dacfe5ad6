# The papers' own networks and objectives, narrowed to about half an hour on 2 cores
meshrcnn: cpu  # which already has the paper's architecture for scenes. meshrcnn_shapenet adds its own settings
unsup3d:
  data: {batch_size: 16, workers: 0}
  model:
    width: {depth: 16, albedo: 16, confidence: 8, view: 16, light: 8, finest: 8}
    render: {samples: 1}
    loss: {feature: 0}
    optimizer: {lr: 0.0005, warmup: 0.02, decay: 0.5}
  trainer:
    devices: 1
    max_steps: 10000
dynamics:
  data: {size: 32, batch_size: 16, workers: 0}
  model:
    pyramid: {scales: 2, segments: 8, image_width: 16, motion_width: 8, decoder_width: 32}
    loss: {kl: 0.001}
    optimizer: {lr: 0.003, beta2: 0.99, warmup: 0.02, decay: 0.6}
  trainer:
    devices: 1
    max_steps: 12000
    limit_val_batches: 4

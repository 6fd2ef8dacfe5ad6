# The quickest learners, for up to half an hour on 2 cores. Only Pix3D's is the paper's architecture
meshrcnn:
  data:
    batch_size: 8
    device_batch_size: 8
    workers: 0
    short_side: 128
    long_side: 192
  model:
    detector:
      backbone: resnet18
      weights: imagenet
      frozen_norm: false
      finest_level: 3
      channels: 64
      smallest_anchor: 48
      anchors_per_image: 64
      train_candidates: 100
      test_candidates: 100
      proposals: 50
      regions_per_image: 12
      foreground_share: 0.5
      hidden: 256
      detections: 10
    mask: {channels: 32, layers: 3, target_threshold: 0.5, regions_per_image: 2}
    voxel: {channels: 96, regions_per_image: 2}
    mesh: {channels: 32, points: 2000, regions_per_image: 0.5}
    optimizer: {name: adamw, lr: 0.001, weight_decay: 0.05, warmup: 0.03, drops: [], decay: 0.6}
  trainer:
    devices: 1
    max_steps: 2500
unsup3d:
  data: {batch_size: 16, workers: 0}
  model:
    width: {depth: 16, albedo: 12, confidence: 8, view: 8, light: 8, finest: 8}
    template: {enabled: true, fit_albedo: true}
    dome: 0  # the template has its own
    coarse_depth_steps: 0
    max_shift: 0.03
    render: {samples: 1}
    loss: {feature: 0, mean_view: 2}
    optimizer: {name: adamw, lr: 0.002, beta2: 0.99, weight_decay: 0, warmup: 0.01, decay: 0.7}
  trainer:
    devices: 1
    max_steps: 6000
dynamics:
  data: {size: 64, batch_size: 16, workers: 0}
  model:
    network: layers
    loss: {kl: 0.01, area: 0.5, hold: 0, warmup: 0.3}
    pyramid:
      scales: 3
      segments: 12
      image_width: 12
      motion_width: 4
      decoder_width: 24
      # Runs of version 0.1.0 trained without these two. They stay off because a stopped run
      # can continue only under the settings that it started with.
      head_start: false
      shuffle_colors: false
    optimizer: {lr: 0.003, beta2: 0.99, warmup: 0.02, decay: 0.6}
  trainer:
    devices: 1
    max_steps: 6000
    limit_val_batches: 4

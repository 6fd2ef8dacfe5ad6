# For Mesh R-CNN on scenes: small heads on a frozen DINOv2, which learn from generated scenes to work on photos
meshrcnn:
  data:
    batch_size: 12
    device_batch_size: 12
    workers: 0
    short_side: 256
    long_side: 256  # so that no object in a photo is larger than those in the generated scenes
    flip: false  # it would double the features that are computed and cached
  model:
    transfer: {enabled: true}
    detector:
      backbone: vit_small_patch14_dinov2.lvd142m
      weights: imagenet
      frozen_stages: 5
      finest_level: 4
      channels: 128
      smallest_anchor: 64
      anchors_per_image: 64
      train_candidates: 40
      test_candidates: 100
      proposals: 40
      regions_per_image: 16
      foreground_share: 0.5
      hidden: 256
      detections: 10
    mask: {channels: 32, layers: 1, target_threshold: 0.5}
    voxel: {channels: 96, layers: 1, normalized: true, threshold: 0.25}
    mesh: {smooth: true, channels: 32, graph_convs: 2, points: 2000, farthest_target: 1.5, regions_per_image: 0.16, start_after: 200}
    loss: {depth: 4, voxel: 10, chamfer: 2, normal: 0.5, edge: 0, silhouette: 1, bending: 0.5, distance: euclidean}
    optimizer: {name: adamw, lr: 0.002, weight_decay: 0.1, warmup: 0.02, drops: [], decay: 0.7}
  trainer:
    devices: 1
    max_steps: 3000
    limit_val_batches: 70
    gradient_clip_val: 5

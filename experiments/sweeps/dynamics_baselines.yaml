# Visual Dynamics beside its baselines, on the shapes
experiment: dynamics_shapes
seeds: [0, 1, 2]
variants:
  full: {}
  flow_transfer: {model.method: flow}
  deterministic: {model.method: deterministic}
  autoencoder: {model.method: autoencoder}
  from_prior: {model.sampling.source: prior}
  # These two repeat the pyramid's own settings, which preset=cpu replaces. Without that preset, the first is `full`.
  pyramid:
    model.network: pyramid
    model.pyramid: {head_start: true, shuffle_colors: true}
    model.loss: {area: 0, hold: 0.35, warmup: 0.15}
  no_cross_convolution:
    model.network: concatenated
    model.pyramid: {head_start: true, shuffle_colors: true}
    model.loss: {area: 0, hold: 0.35, warmup: 0.15}

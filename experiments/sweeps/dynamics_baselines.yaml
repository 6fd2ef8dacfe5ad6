# Visual Dynamics beside its baselines, on the shapes
experiment: dynamics_shapes
seeds: [0, 1, 2]
variants:
  full: {}
  flow_transfer: {model.method: flow}
  deterministic: {model.method: deterministic}
  autoencoder: {model.method: autoencoder}
  from_prior: {model.sampling.source: prior}
  # preset=cpu switches to another network and its settings, so the next two variants put the pyramid's settings back.
  # Without that preset, `pyramid` is the same as `full`.
  pyramid:
    model.network: pyramid
    model.pyramid: {head_start: true, shuffle_colors: true}
    model.loss: {area: 0, hold: 0.35, warmup: 0.15}
  no_cross_convolution:
    model.network: concatenated
    model.pyramid: {head_start: true, shuffle_colors: true}
    model.loss: {area: 0, hold: 0.35, warmup: 0.15}

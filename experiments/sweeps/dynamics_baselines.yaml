# Visual Dynamics beside its baselines, on the shapes
experiment: dynamics_shapes
seeds: [0, 1, 2]
variants:
  full: {}
  flow_transfer: {model.method: flow}
  deterministic: {model.method: deterministic}
  autoencoder: {model.method: autoencoder}
  from_prior: {model.sampling.source: prior}
  pyramid: {model.network: pyramid, model.loss: {area: 0, hold: 0.35, warmup: 0.15}}  # `full`, except under preset=cpu
  no_cross_convolution: {model.network: concatenated, model.loss: {area: 0, hold: 0.35, warmup: 0.15}}

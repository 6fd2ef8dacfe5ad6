# Unsup3D without each of its parts in turn, and with supervision
experiment: unsup3d_synface
seeds: [0, 1, 2]
variants:
  full: {}
  no_albedo_flip: {model.flip_albedo: false}
  no_depth_flip: {model.flip_depth: false}
  no_light: {model.light_model: false}
  no_feature_loss: {model.loss.feature: 0}
  no_confidence: {model.confidence: false}
  perturbed: {data.perturb: true}
  perturbed_no_confidence: {data.perturb: true, model.confidence: false}
  supervised: {model.supervised: true}

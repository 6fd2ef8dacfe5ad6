# How many points the generator needs
experiment: psg.yaml
variants:
  points_1024: {}
  points_256: {model.points: 256}

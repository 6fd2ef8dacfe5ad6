# Mesh R-CNN on Pix3D beside its baselines, and with fewer stages or ImageNet weights
experiment: meshrcnn_pix3d
variants:
  full: {}
  voxel_only: {model.mesh.stages: 0}
  sphere_init: {model.mesh.sphere: 4}
  pixel2mesh: {model.mesh: {sphere: 2, subdivide: true}}
  two_stages: {model.mesh.stages: 2}
  one_stage: {model.mesh.stages: 1}
  imagenet_weights: {model.detector.weights: imagenet}

# Mesh R-CNN on ShapeNet beside its baselines, with the edge loss (Pretty) and without it (Best)
experiment: meshrcnn_shapenet
variants:
  pretty: {}
  best: {model.loss.edge: 0}
  heavy_pretty: {model.mesh.residual: true}
  heavy_best: {model.mesh.residual: true, model.loss.edge: 0}
  voxel_only: {model.mesh.stages: 0}
  sphere_init_pretty: {model.mesh.sphere: 4}
  sphere_init_best: {model.mesh.sphere: 4, model.loss.edge: 0}
  pixel2mesh_pretty: {model.mesh: {sphere: 2, subdivide: true}}
  pixel2mesh_best: {model.mesh: {sphere: 2, subdivide: true}, model.loss.edge: 0}
  n3mr:  # Kato et al.'s supervision: a sphere that is taught by the silhouettes of other views alone
    data.other_views: 3
    model.mesh.sphere: 3
    model.loss: {chamfer: 0, normal: 0, edge: 1, silhouette: 0.1, bending: 0.01}

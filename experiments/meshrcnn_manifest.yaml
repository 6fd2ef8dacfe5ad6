# Mesh R-CNN on your own photos, masks, meshes and cameras
extends: meshrcnn_pix3d
data: {root: data/mine, layout: manifest, classes: []}
model:
  detector: {ignore_below_iou: 0}  # unlike Pix3D, a manifest labels every object

# A small Mesh R-CNN that trains on generated furniture and works on photos: no dataset needed, about 85 minutes of one core
extends: meshrcnn_pix3d
preset: transfer
data:
  root: data/furniture
  split: generated
  generate: {style: detailed, train_shapes: 4000, views: 2}
model:
  detector: {ignore_below_iou: 0}  # every piece in these scenes is labelled

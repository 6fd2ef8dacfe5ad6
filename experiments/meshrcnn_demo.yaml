# A small Mesh R-CNN that trains on generated furniture and works on photos: no dataset needed, about 35 minutes on 2 cores
extends: meshrcnn_pix3d
preset: transfer
data:
  root: data/furniture
  split: generated
  generate: {style: detailed, train_shapes: 2600, views: 2}
model:
  detector: {ignore_below_iou: 0}  # every piece in these scenes is labelled

# Mesh R-CNN on Pix3D's S2 split, whose test shapes are unseen, by the paper's recipe
extends: meshrcnn_pix3d
data: {split: s2}

# Unsup3D on the authors' rendered faces, which have true depth, by the paper's recipe
extends: unsup3d_celeba
data: {root: data/synface, layout: synface, crop: 170}

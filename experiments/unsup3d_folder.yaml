# Unsup3D on your own folder of roughly framed photos of one kind of object
extends: unsup3d_celeba
data: {root: data/photos, layout: folder}
model: {max_depth_shift: 0.1}
trainer: {max_steps: 30000}

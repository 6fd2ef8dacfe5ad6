# Visual Dynamics on your own videos, GIFs, folders of frames, or the authors' pairs
extends: dynamics_shapes
data: {generate: null, root: data/videos, flip: true, reverse: true}
model:
  loss: {variance: pair}
trainer: {max_steps: 80000}
presets:
  cpu:
    model:
      layers: {segments: 10}
    trainer: {max_steps: 2000}
  small:
    data: {generate: null, size: 64}
    trainer: {max_steps: 4000}

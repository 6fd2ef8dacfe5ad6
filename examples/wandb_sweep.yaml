# A search with W&B's own agent: wandb sweep examples/wandb_sweep.yaml, then the `wandb agent` line that it prints.
method: bayes
metric: {name: val/side_x100, goal: minimize}
parameters:
  model.optimizer.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.005}
  model.loss.facing: {values: [1, 2, 3]}
command: [oneview, train, unsup3d_demo, "${args}"]

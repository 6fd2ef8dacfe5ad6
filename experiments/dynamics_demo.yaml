# A small Visual Dynamics on generated shapes: no dataset needed, about 10 minutes on 2 cores
extends: dynamics_shapes
preset: cpu

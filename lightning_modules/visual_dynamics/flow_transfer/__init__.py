"""The flow transfer baseline: a frame moves as a training frame that looks like it did."""

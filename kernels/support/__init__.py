"""What the ops share: devices, CPU threads, vector lanes, working precision and PyTorch3D."""

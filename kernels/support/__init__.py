"""What the ops share: CPU threads, vector lanes and working precision."""

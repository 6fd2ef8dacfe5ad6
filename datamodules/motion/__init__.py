"""What Visual Dynamics' two DataModules share: their settings, and batches of frame pairs."""

"""Generated furniture scenes, written in the layout of Pix3D."""

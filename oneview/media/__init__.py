"""Reading images, and drawing the pictures that runs log."""

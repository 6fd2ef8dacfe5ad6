"""Z-buffered triangle rasterization."""

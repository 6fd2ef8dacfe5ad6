"""ShapeNetCore v1 with the R2N2 renderings: one object an image."""

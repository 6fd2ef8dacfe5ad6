"""Your own photos, masks, meshes and cameras, listed in one JSON file."""

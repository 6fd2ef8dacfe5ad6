"""A ShapeNet model that learns in minutes. It is not the paper's, and it too reads only the image."""

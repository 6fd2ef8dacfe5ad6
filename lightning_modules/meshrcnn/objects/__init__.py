"""The paper's ShapeNet model: one object, whose region is the whole image."""

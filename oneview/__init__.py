"""Shape and motion from one image."""

__version__ = "0.1.0"

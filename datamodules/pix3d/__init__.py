"""Pix3D, and any dataset in its layout."""

"""Exact nearest neighbours and the chamfer distance built on them."""

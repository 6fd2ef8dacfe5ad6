"""Mesh R-CNN (Gkioxari, Malik and Johnson, ICCV 2019)."""

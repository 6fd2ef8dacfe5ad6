"""Unsup3D (Wu, Rupprecht and Vedaldi, CVPR 2020): the photo-geometric autoencoder."""

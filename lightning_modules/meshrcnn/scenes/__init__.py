"""The paper's Pix3D model: a detector, with the 3D heads on each of its regions."""

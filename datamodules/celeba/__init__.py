"""CelebA: the aligned archive, the original photos, or the crops that Unsup3D's authors make of those."""

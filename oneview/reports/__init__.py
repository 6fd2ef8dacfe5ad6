"""Comparing finished runs. It reads only their folders, and loads neither PyTorch nor W&B."""

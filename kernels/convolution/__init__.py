"""Convolution in fewer multiplications."""

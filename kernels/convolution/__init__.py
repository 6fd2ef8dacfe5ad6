"""Convolution with large filters, in fewer multiplications."""

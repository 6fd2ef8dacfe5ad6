"""A faster 9 x 9 convolution for CPUs, by the Fourier transform."""

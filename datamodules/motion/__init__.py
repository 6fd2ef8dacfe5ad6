"""Pairs of frames: generated shapes, and clips of video."""

"""Pairs of frames from videos, GIFs, folders of frames, or files of ready-made pairs."""

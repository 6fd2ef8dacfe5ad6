"""Timings of oneview beside its peers."""

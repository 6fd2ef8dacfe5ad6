"""Generated furniture that is detailed, staged and lit like that in photos, so that a model of it transfers."""

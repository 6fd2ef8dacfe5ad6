"""Training, scoring, and the run folder that records both."""

from oneview.runs.checkpoints import load_run
from oneview.runs.launch import evaluate, train

__all__ = ["evaluate", "load_run", "train"]

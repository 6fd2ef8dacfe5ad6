"""Training, scoring, and the run folder that records both."""

from oneview.runs.checkpoints import load_run
from oneview.runs.launch import evaluate, train
from oneview.runs.slurm import submit
from oneview.runs.sweep import run_sweep
from oneview.runs.using import check_data, import_checkpoint, predict

__all__ = ["check_data", "evaluate", "import_checkpoint", "load_run", "predict", "run_sweep", "submit", "train"]

"""Training, scoring, and the run folder that records both."""

from oneview.runs.checkpoints import load_run
from oneview.runs.data_check import check_data
from oneview.runs.evaluation import evaluate
from oneview.runs.importing import import_checkpoint
from oneview.runs.prediction import predict
from oneview.runs.slurm import submit
from oneview.runs.sweep import run_sweep
from oneview.runs.training import train

__all__ = ["check_data", "evaluate", "import_checkpoint", "load_run", "predict", "run_sweep", "submit", "train"]

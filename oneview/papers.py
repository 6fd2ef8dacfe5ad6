"""The one table of papers."""

from oneview.lightning_modules import meshrcnn, unsup3d, visual_dynamics

PAPERS = {"meshrcnn": meshrcnn.PAPER, "unsup3d": unsup3d.PAPER, "dynamics": visual_dynamics.PAPER}

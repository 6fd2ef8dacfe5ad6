"""The command line, with the signal argv[1] sent to its whole process group at the step argv[2]."""

import os
import subprocess
import sys
from functools import partial

import torch
from lightning import Callback

from oneview import cli, runs

number, step = int(sys.argv.pop(1)), int(sys.argv.pop(1))


class Interrupt(Callback):
    def on_before_backward(self, trainer, *_):
        if trainer.global_step == step:
            if os.environ.get("WHILE_SAVING"):
                torch.save = lambda _, file: (file.write(b"half"), file.flush(), os.killpg(0, number))
            else:
                subprocess.run(f"kill -{number} 0", shell=True)  # from another process, as a scheduler would


runs.train = partial(runs.train, callbacks=[Interrupt()])
cli.main()

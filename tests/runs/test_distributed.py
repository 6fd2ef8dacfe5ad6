import json
import os
import socket
import subprocess
import sys
import time

import pytest
import torch

from oneview.config import load_config
from oneview.errors import InputError
from oneview.runs import evaluate, submit, train
from oneview.runs.devices import gpu_problem
from oneview.runs.trainer import build_trainer

BRIEF = ["trainer.max_steps=2", "trainer.val_check_interval=1.0", "data.batch_size=6"]


@pytest.fixture(autouse=True)
def one_thread_each(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


def command(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "oneview", *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr


def scores(folder):
    return json.loads((folder / "scores.json").read_text())


@pytest.mark.parametrize("name", ["pix3d", "shapenet", "unsup3d", "dynamics"])
def test_two_processes_train_and_any_number_score_alike(papers, name, tmp_path):
    uneven = ["data.batch_size=2"] * (name == "pix3d")  # so that one rank has no objects
    command("train", *papers[name], *BRIEF, *uneven, "trainer.devices=2", f"run.dir={tmp_path}")
    alone = evaluate(tmp_path, ["trainer.accelerator=cpu"]).scores
    assert alone["images"] == 7
    shared = [scores(tmp_path)]
    if name == "unsup3d":  # `eval` starts its processes alike for every paper
        command("eval", tmp_path, "trainer.accelerator=cpu", "trainer.devices=3", "data.batch_size=3")
        shared.append(scores(tmp_path / "evals/0002"))
    for several in shared:
        assert {name: several[name] for name in alone} == pytest.approx(alone, rel=2e-3, abs=1e-4)
    tables = [(folder / "samples.csv").read_text().splitlines() for folder in (tmp_path, tmp_path / "evals/0001")]
    assert [row.split(",")[0] for row in tables[0]] == [row.split(",")[0] for row in tables[1]] and len(tables[0]) == 8


def test_two_nodes_through_torchrun(papers, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    arguments = ["-m", "oneview", "train", *papers["unsup3d"], *BRIEF, "trainer.num_nodes=2", f"run.dir={tmp_path}"]
    nodes = [subprocess.Popen([*launcher, f"--node-rank={rank}", *arguments]) for rank in (0, 1)]
    try:
        assert [node.wait(200) for node in nodes] == [0, 0] and scores(tmp_path)["images"] == 7
    finally:
        for node in nodes:
            node.terminate()


JOB = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "mine", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}


def trainer_under(variables, devices, monkeypatch):
    for name, value in (JOB | variables).items():
        monkeypatch.setenv(name, value)
    return build_trainer(load_config("dynamics_demo", ["trainer.accelerator=cpu", f"trainer.devices={devices}"]))


@pytest.mark.parametrize(
    ("variables", "devices", "srun_starts_them"),
    [
        ({"SLURM_NTASKS": "8"}, 2, False),  # sbatch -n 8
        ({"SLURM_NTASKS": "1"}, 4, False),
        ({"SLURM_NTASKS": "4", "SLURM_NTASKS_PER_NODE": "4"}, 4, False),  # with no srun
        ({"SLURM_NTASKS": "1", "SLURM_STEP_NUM_TASKS": "1"}, 4, False),
        ({"SLURM_NTASKS": "4", "SLURM_STEP_NUM_TASKS": "4", "SLURM_JOB_NAME": "interactive"}, 4, True),  # in salloc
    ],
)
def test_the_step_decides_who_starts_the_processes(variables, devices, srun_starts_them, monkeypatch):
    trainer = trainer_under(variables, devices, monkeypatch)
    assert trainer.strategy.cluster_environment.creates_processes_externally == srun_starts_them
    assert trainer.world_size == devices


def test_the_tasks_of_a_step_train_and_one_that_dies_ends_the_other_in_a_line(papers, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        step = {"SLURM_STEP_NUM_TASKS": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    settings = ["trainer={max_steps: 10000, devices: 2}", "run.checkpoint_every_steps=2", f"run.dir={tmp_path}"]
    words = [sys.executable, "-m", "oneview", "train", *papers["dynamics"], *settings]
    ranks = [{"SLURM_PROCID": rank, "SLURM_LOCALID": rank} for rank in "01"]
    tasks = [subprocess.Popen(words, env=os.environ | JOB | step | rank, stderr=subprocess.PIPE) for rank in ranks]
    try:
        while not (tmp_path / "checkpoints/last.ckpt").exists():
            assert tasks[0].poll() is None
            time.sleep(0.1)
        tasks[1].kill()
        printed = tasks[0].communicate(timeout=60)[1].decode()
    finally:
        for task in tasks:
            task.kill()
    assert "Another of this run's processes has died" in printed and "Traceback" not in printed, printed


def test_slurm_variables_that_contradict_the_trainer(monkeypatch):
    with pytest.raises(InputError, match=r"TASKS=4, but trainer\.devices=1 and trainer\.num_nodes=1 need 1"):
        trainer_under({"SLURM_STEP_NUM_TASKS": "4"}, 1, monkeypatch)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine's GPU works")
def test_a_gpu_that_torch_cannot_use_stops_the_run(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA A100, 470.57'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match=r"A100 with driver 470\.57.*trainer\.accelerator=cpu"):
        build_trainer(load_config("dynamics_demo"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert build_trainer(load_config("dynamics_demo")).strategy.root_device.type == "cpu"


@pytest.mark.parametrize(
    ("override", "message"),
    [("trainer.num_nodes=2", "needs a launcher"), ("trainer.limit_test_batches=0.01", "no test batch")],
)
def test_what_would_hang_or_fail_late_is_refused_at_once(papers, override, message):
    with pytest.raises(InputError, match=message):
        train(load_config(papers["dynamics"][0], [*papers["dynamics"][1:], override]))


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Stand-ins for SLURM's commands. The first srun runs into the time limit, and requeueing runs the script again."""
    (tools := tmp_path / "bin").mkdir()
    variables = "SLURM_NTASKS=1 SLURM_NNODES=1 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0"
    scripts = {
        "sbatch": 'export SCRIPT="$PWD/$2" SLURM_JOB_ID=7; bash "$2" > job.log 2>&1; echo 7',
        "srun": f'test -e "$SCRIPT.requeued" || {{ kill -USR1 $PPID; exec sleep 60; }}; shift 2; {variables} "$@"',
        "scontrol": 'echo "$@" > "$SCRIPT.requeued"; bash "$SCRIPT"',
        "squeue": "echo 7 RUNNING",
    }
    for name, script in scripts.items():
        (tools / name).write_text(f"#!/bin/bash\n{script}\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    (home := tmp_path / "it's $(touch sprung) é").mkdir()
    monkeypatch.chdir(home)


def test_a_slurm_job_requeues_itself_and_finishes(papers, cluster, tmp_path):
    settings = [*papers["dynamics"][1:], *BRIEF, "slurm={partition: gpu, time: 0-4}", "name=my `run`"]
    folder = submit(load_config(papers["dynamics"][0], settings))
    assert (folder / "scores.json").exists(), (folder / "slurm/job.log").read_text()
    assert (folder / "slurm/job.sh.requeued").read_text() == "requeue 7\n" and not list(tmp_path.rglob("sprung"))
    lines = set((folder / "slurm/job.sh").read_text().splitlines())
    assert {'#SBATCH --time="0-4"', '#SBATCH --job-name="my__run_"', "#SBATCH --requeue"} <= lines
    (folder / "slurm/job.log").unlink()
    submit(load_config(str(folder / "slurm/config.yaml")))
    assert not (folder / "slurm/job.log").exists()  # the job is still listed, so it is not submitted twice
    with pytest.raises(InputError, match="submitted with another seed"):
        submit(load_config(str(folder / "slurm/config.yaml"), ["seed=9"]))


@pytest.mark.parametrize(
    ("override", "message"),
    [('slurm.comment="a\\nrm x"', "not a plain sbatch option"), ("trainer.devices=auto", "devices on each node")],
)
def test_bad_slurm_options(papers, cluster, override, message):
    with pytest.raises(InputError, match=message):
        submit(load_config(papers["dynamics"][0], [*papers["dynamics"][1:], override]))


def test_a_command_typed_into_a_shell_of_several_tasks_is_one_process(monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda _: True)
    trainer = trainer_under({"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"}, 2, monkeypatch)
    assert not trainer.strategy.cluster_environment.creates_processes_externally


@pytest.mark.parametrize(("capability", "fits"), [((7, 0), False), ((8, 9), True), ((12, 0), False)])
def test_a_gpu_must_be_of_a_generation_that_torch_is_built_for(capability, fits, monkeypatch):
    answers = {"is_available": True, "get_device_capability": capability, "get_device_name": "GPU"}
    for name, answer in (answers | {"get_arch_list": ["sm_75", "sm_86", "sm_90a"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    assert (gpu_problem() is None) == fits

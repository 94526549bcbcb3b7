import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

import riemcl

LONGER = [
    "protocol={name: kfold, folds: 2}",
    "pretrain={epochs: 3, batch_size: 8, optimizer: {amsgrad: true}}",
    "train={epochs: 3, freeze_encoder: false}",
    "encoder.batch_norm=true",
]
# Dies as kill -9 would, just before its nth file takes its name.
DYING_RUN = """
import os, signal, sys, riemcl
left, replace = iter(range(int(sys.argv[1]), -1, -1)), os.replace
os.replace = lambda *paths: replace(*paths) if next(left) else os.kill(os.getpid(), signal.SIGKILL)
riemcl.run("c.json", sys.argv[2:], "killed", resume=True)
"""


def outcome(folder):
    files = [
        Path(folder, "predictions.csv"),
        *sorted(Path(folder).glob("folds/*/model/weights.safetensors")),
    ]
    return [path.read_bytes() for path in files], json.loads(
        Path(folder, "result.json").read_text()
    )["scores"]


@pytest.mark.slow
def test_a_run_killed_three_times_ends_as_one_left_alone(config):
    Path("c.json").write_text(json.dumps(config))
    riemcl.run("c.json", LONGER, "alone")
    for writes in (4, 4, 8):  # in pretraining, in training, and while a fold is stored
        assert (
            subprocess.run([sys.executable, "-c", DYING_RUN, str(writes), *LONGER]).returncode == -9
        )
        assert not Path("killed/result.json").exists()
    riemcl.run("c.json", LONGER, "killed", resume=True)
    assert outcome("killed") == outcome("alone")


@pytest.mark.parametrize(
    "failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]
)
@pytest.mark.slow
def test_a_run_that_fails_at_every_write_in_turn_ends_as_one_left_alone(
    config, monkeypatch, failure
):
    riemcl.run(config, LONGER, "alone")
    sync, writes, stops = os.fsync, [], 0

    def failing(descriptor):
        writes.append(descriptor)
        if len(writes) % 6 == 0:
            raise failure
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", failing)
    while not Path("stopped/report.html").exists():
        try:
            riemcl.run(config, LONGER, "stopped", resume=True)
        except type(failure):
            stops += 1
            assert stops < 30
    assert stops > 4
    assert outcome("stopped") == outcome("alone")


@pytest.mark.slow
def test_resume_refuses_other_settings_other_data_and_another_command(config, config_for, signals):
    riemcl.run(config, out="a")
    with pytest.raises(riemcl.UserError, match=r"pretrain\.epochs was 2 and is now 3"):
        riemcl.run(config, ["pretrain.epochs=3"], "a", resume=True)
    with pytest.raises(riemcl.UserError, match="`riemcl run` started it"):
        riemcl.fit(config, out="a", resume=True)
    signals[0][5, 0, 0] += 1
    with pytest.raises(riemcl.UserError, match="data has changed"):
        riemcl.run(config_for(*signals), out="a", resume=True)


@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_with_other_files_is_left_alone(config, resume):
    Path("a").mkdir()
    Path("a/config.yaml").write_text("mine")
    with pytest.raises(riemcl.UserError, match="not empty"):
        riemcl.run(config, out="a", resume=resume)
    assert [(path.name, path.read_text()) for path in Path("a").iterdir()] == [
        ("config.yaml", "mine")
    ]


def test_two_runs_cannot_share_a_folder(config):
    with FileLock("a/.lock"), pytest.raises(riemcl.UserError, match="in use by another run"):
        riemcl.run(config, out="a", resume=True)


@pytest.mark.slow
def test_default_folders_are_numbered_and_resume_takes_the_last(config):
    names = [riemcl.run(config, resume=resume).folder.name for resume in (True, False, True)]
    assert names == ["run", "run-2", "run-2"]

"""Sweeps on a real Ray. Each runs in a network namespace with loopback alone, so a failing test is safe too."""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.slow
SPACE = {"train.head.gain": [0.5, 1, 2, 3, 4, 6], "train.head.fault": ["none", "raise"]}
OVERRIDES = ["train.head={name: probe}", "protocol={name: kfold, folds: 2}"]
FITS = 12 * 2 * 3 + 2
PATIENCE = 600


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)


class Namespace:
    """Everything in it was started by the test, so its members are the processes that a sweep has left."""

    def __init__(self, holder, environment):
        self.holder, self.environment = holder, environment
        self.identity = Path(f"/proc/{holder}/ns/net").readlink()

    def start(self, *command, **variables):
        enter = ["nsenter", f"--target={self.holder}", "--user", "--net", "--preserve-credentials"]
        return subprocess.Popen(
            [*enter, *map(str, command)],
            env=self.environment | variables,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(
                signal.SIGINT, signal.SIG_DFL
            ),  # a background job inherits SIG_IGN
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )

    def members(self):
        found = set()
        for link in Path("/proc").glob("[0-9]*/ns/net"):
            with suppress(OSError):
                if link.readlink() == self.identity:
                    found.add(int(link.parts[2]))
        return found - {self.holder}

    def kill_members(self):
        for process in self.members():
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


@contextmanager
def isolated():
    unshare = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("needs unshare, nsenter and ip to keep Ray off the network")
    if subprocess.run([*unshare, "ip link set lo up"], capture_output=True, check=False).returncode:
        pytest.skip("this system does not allow a network namespace")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory(prefix="ns", dir="/tmp") as scratch,  # short, for Ray's sockets
        subprocess.Popen(
            [*unshare, "ip link set lo up && echo ready && exec cat"], **pipes
        ) as holder,
    ):
        assert holder.stdout.readline() == b"ready\n"
        site, home = Path(scratch, "site"), Path(scratch, "home")
        (info := site / "sweep_probe-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sweep-probe\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[riemcl]\nprobe = sweep_probe_plugin\n")
        shutil.copy(Path(__file__).with_name("sweep_probe_plugin.py"), site)
        home.mkdir()
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("RAY_", "HF_", "XDG_CACHE"))
        }
        own = {
            "HOME": str(home),
            "TMPDIR": scratch,
            "PYTHONPATH": os.pathsep.join(filter(None, (str(site), os.environ.get("PYTHONPATH")))),
            "MPLCONFIGDIR": f"{scratch}/matplotlib",
        }
        namespace = Namespace(holder.pid, inherited | own)
        try:
            yield namespace
        finally:
            namespace.kill_members()


@pytest.fixture
def namespace():
    with isolated() as namespace:
        yield namespace


@pytest.fixture(scope="module")
def config(small_config, tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "sweep.yaml"
    path.write_text(json.dumps(small_config(SPACE)))
    return path


def sweep(config, out, *options):
    return [sys.executable, "-m", "riemcl", "sweep", config, *OVERRIDES, "--out", out, *options]


def succeeded(process):
    stdout, stderr = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, stderr
    return stdout, stderr


def fits(folder):
    path = folder / "fits.jsonl"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def outcome(folder):
    """Everything that must not depend on where or how often the sweep ran."""
    result = json.loads((folder / "result.json").read_text())
    files = [
        "trials.csv",
        "best.yaml",
        "predictions.csv",
        *(f"folds/{k}/model/weights.safetensors" for k in (0, 1)),
    ]
    return result["sweep"], result["scores"], [(folder / name).read_bytes() for name in files]


@pytest.fixture(scope="module")
def local(config, tmp_path_factory):
    """A sweep left alone, with its network calls traced where strace is installed."""
    folder = tmp_path_factory.mktemp("local")
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    tracing = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-s0",
        "-e",
        calls,
        "-e",
        "signal=none",
        "-o",
        folder / "trace",
    ]
    with isolated() as namespace:
        command = [*tracing * bool(shutil.which("strace")), *sweep(config, folder / "out")]
        stdout, stderr = succeeded(namespace.start(*command, PROBE_HUB=str(folder / "hub")))
        wait_for(lambda: not namespace.members(), 30)
        scratch = Path(namespace.environment["TMPDIR"])
        left = [*(scratch / "home").iterdir(), *scratch.glob("riemcl-*"), *scratch.glob("ray")]
    return {
        "folder": folder / "out",
        "trace": folder / "trace",
        "output": stdout + stderr,
        "left": left,
        "home": scratch / "home",
        "hub": folder / "hub",
    }


def test_a_local_sweep_listens_on_and_connects_to_loopback_only(local):
    if not local["trace"].exists():
        pytest.skip("needs strace")
    calls = [
        line for line in local["trace"].read_text().splitlines() if "sa_family=AF_INET" in line
    ]
    assert any(" bind(" in call for call in calls) and any(" connect(" in call for call in calls)
    loopback = r'inet_addr\("127\.0\.0\.1"\)|inet_pton\(AF_INET6, "(::1|::ffff:127\.0\.0\.1)"'
    assert [call for call in calls if not re.search(loopback, call)] == []


def test_a_local_sweep_runs_a_strangers_plugin_quietly_and_leaves_no_file(local):
    trials = outcome(local["folder"])[0]["trials"]
    assert [trial["status"] for trial in trials] == ["done", "failed"] * 6
    assert trials[1]["reason"] == "RuntimeError: the probe broke"
    assert len({trial["score"] for trial in trials[::2]}) > 1
    assert sum(fit["pretrained"] for fit in fits(local["folder"])) == 2 * (3 + 1)
    assert not re.search(r"\bray\b|\btune\b|trainable|pid=|\.cc:", local["output"], re.IGNORECASE)
    assert local["left"] == []


def test_trials_find_the_users_own_cache_of_the_hub(local):
    assert Path(local["hub"].read_text()) == local["home"] / ".cache/huggingface/hub"


def test_a_sweep_stopped_by_ctrl_c_then_by_kill_9_resumes_to_the_same_result(
    local, config, namespace, tmp_path
):
    out = tmp_path / "out"
    for stop, number, after in ((os.killpg, signal.SIGINT, 4), (os.kill, signal.SIGKILL, 12)):
        process = namespace.start(*sweep(config, out, "--resume"), PROBE_PAUSE="0.2")
        wait_for(
            lambda process=process, after=after: (
                len(fits(out)) >= after or process.poll() is not None
            )
        )
        stop(process.pid, number)
        assert process.wait(PATIENCE) != 0 and len(fits(out)) < FITS
        if (
            number == signal.SIGINT
        ):  # after kill -9, two idle agents of Ray's take a minute to give up
            assert "Traceback" not in process.communicate()[1]
            wait_for(lambda: not namespace.members(), 30)
    finished = fits(out)
    succeeded(namespace.start(*sweep(config, out, "--resume")))
    assert outcome(out) == outcome(local["folder"])
    assert fits(out)[: len(finished)] == finished and len(fits(out)) == FITS


# `ray start` would look for the machine's address. These nodes stay on loopback, and one is killed on request.
TWO_NODES = """
import os, sys
from ray.cluster_utils import Cluster

cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
os.environ["PROBE_DOOMED"] = "1"
worker = cluster.add_node(num_cpus=1)
print("address", cluster.address, flush=True)
sys.stdin.readline()
cluster.remove_node(worker, allow_graceful=False)
sys.stdin.readline()
"""


def two_nodes(namespace, **variables):
    Path(namespace.environment["HOME"], "ray_bootstrap_config.yaml").write_text("{}")
    namespace.environment |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    cluster = namespace.start(sys.executable, "-c", TWO_NODES, **variables)
    address = next((line.split()[1] for line in cluster.stdout if line.startswith("address")), None)
    assert address, cluster.stderr.read()
    return cluster, address


def test_a_run_and_a_benchmark_on_two_nodes_score_as_a_local_run(namespace, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(48) % 2
    X = rng.standard_normal((48, 3, 40)) * (1 + y[:, None, None] / 4)
    np.savez(tmp_path / "X.npz", X=X, y=y, groups=np.arange(48) // 16)
    run = [sys.executable, "-m", "riemcl", "run", "auto", f"data.path={tmp_path / 'X.npz'}"]
    succeeded(namespace.start(*run, "--out", tmp_path / "local", OMP_NUM_THREADS="1"))
    _cluster, address = two_nodes(namespace)
    succeeded(namespace.start(*run, "--out", tmp_path / "spread", "--address", address))
    local, spread = (tmp_path / name / "predictions.csv" for name in ("local", "spread"))
    assert spread.read_text() == local.read_text()
    np.savez(tmp_path / "one_class.npz", X=X, y=0 * y)
    data = ["--data", tmp_path / "one_class.npz", tmp_path / "X.npz"]
    options = ["--out", tmp_path / "table", "--address", address]
    stdout, _ = succeeded(namespace.start(*run[:3], "benchmark", "auto", *data, *options))
    (row,) = json.loads((tmp_path / "table/benchmark.json").read_text())["measured"]
    scores = json.loads((tmp_path / "local/result.json").read_text())["scores"]
    assert row["score"] == pytest.approx(100 * scores["model"]["accuracy"]["mean"])
    assert "Failed: auto on one_class" in stdout


def test_two_nodes_both_work_and_losing_one_changes_nothing(local, config, namespace, tmp_path):
    out, hanging = tmp_path / "out", tmp_path / "hanging"
    cluster, address = two_nodes(namespace, PROBE_MARKER=str(hanging))
    process = namespace.start(*sweep(config, out, "--address", address))
    wait_for(lambda: hanging.exists() or process.poll() is not None)
    assert process.poll() is None, process.communicate()[1]
    print(file=cluster.stdin, flush=True)
    stdout, stderr = succeeded(process)
    assert "A worker was lost" in stderr and "raylet" not in stdout + stderr
    assert outcome(out) == outcome(local["folder"])
    assert len(fits(out)) == FITS and len({fit["worker"] for fit in fits(out)}) == 2


TWO_SWEEPS = """
import json, sys
import riemcl, sweep_probe_plugin
from riemcl.sweep import dispatch, run_sweep

config, out = sys.argv[1:]
dispatch.ATTEMPTS = 2  # each costs a new worker
small = ["sweep.space={train.head.fault: [exit, none]}", "sweep.validation={name: holdout, repeats: 1}"]
riemcl.plugins.registry.registry().add("head", "only_here", sweep_probe_plugin.Probe)
try:
    run_sweep(config, [*small, "train.head={name: only_here}"], f"{out}/lacking")
except riemcl.UserError as error:
    print(error)
print(json.dumps(run_sweep(config, [*small, "train.head={name: probe}"], f"{out}/dying")["sweep"]["trials"]))
"""


def test_a_worker_without_the_plugin_is_named_and_a_trial_that_kills_workers_fails_alone(
    config, namespace, tmp_path
):
    stdout, _ = succeeded(namespace.start(sys.executable, "-c", TWO_SWEEPS, config, tmp_path))
    error, trials = stdout.splitlines()
    assert re.match(r"the worker \S+ \(127\.0\.0\.1, node \w+\) lacks the head 'only_here'", error)
    assert fits(tmp_path / "lacking") == []
    dying, sound = json.loads(trials)
    assert (dying["status"], sound["status"]) == ("failed", "done") and "died 2 times" in dying[
        "reason"
    ]

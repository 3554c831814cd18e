"""python -m warplog, alone and under torchrun."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
import venv
from pathlib import Path

import pytest
from training import EXAMPLE, line_of

import warplog

torch = pytest.importorskip("torch")


def run(*arguments, python=sys.executable, launcher=(), **variables):
    command = [python, *launcher, "-m", "warplog", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def script(text, name="script.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))
    return name


def test_it_ends_with_the_verdict(device):
    done = run(EXAMPLE, "--bug", "backward", "--steps", 10, "--device", device)
    assert done.returncode == 1, done.stderr
    assert f"of SqrtBackward0, in GPT, at train.py:{line_of('backward:', EXAMPLE)}" in done.stdout
    assert "1 finding in" in done.stdout
    assert Path(re.search("the log is (.*)", done.stderr)[1]).exists()


def test_stop_ends_the_script_in_its_step(device):
    options = "--stop", "--steps=7-", "--keep", "64M", "-o", "run.wlog"
    done = run(*options, EXAMPLE, "--bug=overflow", "--device", device)
    assert done.returncode == 1
    assert re.search(r"NotFiniteError: -?Inf born in aten::bmm.*in step 8", done.stderr), (
        done.stderr
    )
    assert "loss after" not in done.stdout
    result = warplog.check("run.wlog")
    assert (len(result.findings), result.gaps, result.taken_with["steps"]) == (1, [], "7-")


SHOW = """
    import json, sys, neighbour
    print(json.dumps([__name__, sys.argv[1:], "torch" in sys.modules, neighbour.__file__]))
"""


@pytest.mark.parametrize("start", [["sub/show.py"], ["--", "sub/show.py"], ["-m", "sub.show"]])
def test_the_script_runs_as_python_would_run_it(start):
    script(SHOW, "sub/show.py")
    neighbour = script("", "neighbour.py" if "-m" in start else "sub/neighbour.py")
    arguments = ["-o", "x", "--stop", "--", "-m", "two words"]
    done = run(*start, *arguments)
    shown = json.loads(done.stdout.splitlines()[0])
    assert shown == ["__main__", arguments, False, os.path.abspath(neighbour)]


@pytest.mark.parametrize(
    ("ending", "status"), [("sys.exit(0)", 0), ("sys.exit(7)", 7), ("1 / 0", 1)]
)
def test_the_status_of_a_script_that_fails_is_kept(ending, status):
    done = run(script(f"import sys, warplog\nwarplog.watch('x', 1.0)\n{ending}"))
    assert done.returncode == status, done.stderr
    assert ("Nothing found" in done.stdout) == (status == 0)
    assert re.findall(r'File ".*/(.*?)"', done.stderr) == ["script.py"] * (status == 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a script"),
        (["missing.py"], "'missing.py' does not exist"),
        (["--steps", "9-2", "script.py"], "'9-2' is not a window"),
        (["--keep", "lots", "script.py"], "lots"),
    ],
)
def test_mistakes_are_named_before_the_script_runs(arguments, message):
    script("print('ran')")
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_venv_may_use_the_pytorch_of_the_environment_below():
    venv.create("venv", symlinks=True)
    name = script("import torch; torch.zeros(1).log().mul(0)")
    packages = os.pathsep.join(sys.path)
    done = run(name, python="venv/bin/python", PYTHONPATH=packages, XDG_CACHE_HOME=os.getcwd())
    assert "born in aten::" in done.stdout, done.stderr


def test_without_a_compiler_it_says_what_to_install():
    done = run(script("print('ran')"), XDG_CACHE_HOME=os.getcwd(), CXX="no-such-compiler")
    assert (done.returncode, done.stdout) == (2, "")
    assert "no-such-compiler was not found" in done.stderr and "apt install g++" in done.stderr


def test_its_classes_can_be_pickled_after_its_last_line():
    text = """
        import atexit, pickle

        class Own:
            pass

        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own()))) is Own))
    """
    assert run(script(text)).stdout.startswith("True")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(send):
    text = """
        import signal

        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print(flush=True)
        print(signal.sigwait([signal.SIGINT]), signal.sigtimedwait([signal.SIGINT], 0.5))
    """
    command = [sys.executable, "-m", "warplog", script(text)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as started:
        started.stdout.readline()
        time.sleep(0.2)  # for `run` to have started all its own
        send(started.pid, signal.SIGINT)
        assert started.communicate(timeout=60)[0].split()[:2] == [b"2", b"None"]


def test_a_hang_is_ended():
    done = run("--hang-after", "1s", script("import time\ntime.sleep(600)"))
    assert done.returncode == 124


def test_a_script_may_have_a_log_of_its_own():
    text = """
        import torch, warplog
        x = -torch.ones(2)
        x.log()
        with warplog.trace("own.wlog"):
            x.sqrt()
        print([each.op for each in warplog.check("own.wlog").findings])
        with warplog.trace():
            x.rsqrt()
    """
    done = run("--json", script(text))
    own, verdict = done.stdout.split("\n", 1)
    assert own == "['aten::sqrt']", done.stderr
    found = [each["op"] for each in json.loads(verdict)["findings"]]
    assert found == ["aten::log", "aten::sqrt", "aten::rsqrt"]


def test_workers_are_traced_but_for_those_that_load_data():
    text = """
        import threading, time, torch

        class Roots(torch.utils.data.Dataset):
            def __len__(self):
                return 2

            def __getitem__(self, i):
                return (torch.ones(2) - 2 * i).sqrt()

        def work(_):
            (-torch.ones(2)).log()  # spawned

        def late():
            time.sleep(0.3)
            (-torch.ones(2)).rsqrt()  # late

        if __name__ == "__main__":
            for batch in torch.utils.data.DataLoader(Roots(), num_workers=1):
                batch + 1  # used
            torch.multiprocessing.spawn(work)
            threading.Thread(target=late).start()
    """
    done = run("--json", script(text))
    verdict = json.loads(done.stdout)
    lines = [line_of(mark, "script.py") for mark in ("used", "spawned", "late")]
    assert re.match(r"process \d+: NaN born", verdict["findings"][1]["message"])
    assert ([each["line"] for each in verdict["findings"]], verdict["gaps"]) == (lines, [])


RANKS = """
    import sys, torch
    from torch import distributed, nn

    class Length(nn.Module):
        def forward(self, x):
            return x.square().sum(-1).sqrt()  # root

    wrapping, device, bad_rank = sys.argv[1:]
    distributed.init_process_group("gloo" if device == "cpu" else "nccl")
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False), Length())
    model.to(device)
    if wrapping == "ddp":
        model = nn.parallel.DistributedDataParallel(model)
    else:
        from torch.distributed.fsdp import fully_shard
        mesh = distributed.init_device_mesh(device, (distributed.get_world_size(),))
        for each in (model[0], model[1], model):
            fully_shard(each, mesh=mesh)
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(6):
        x = torch.randn(4, 8, device=device)
        if step == 3 and distributed.get_rank() == int(bad_rank):
            x[2] = 0
        optimizer.zero_grad()
        model(x).sum().backward()
        optimizer.step()
    distributed.destroy_process_group()
"""


@pytest.mark.parametrize("has_bug", [False, True])
@pytest.mark.parametrize("wrapping", ["ddp", "fsdp"])
def test_under_torchrun(device, wrapping, has_bug):
    ranks = 2 if device == "cpu" else 1
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", f"--master-port={port}"
    bad_rank = ranks - 1 if has_bug else -1
    done = run("-o", "run.wlog", script(RANKS), wrapping, device, bad_rank, launcher=torchrun)
    result = warplog.check("run*.wlog")
    assert (done.returncode != 0, result.gaps) == (has_bug, []), done.stdout + done.stderr
    seen = [(x.rank, x.line, x.module, x.scope, x.outcome) for x in result.findings]
    expected = (bad_rank, line_of("root", "script.py"), "2", {"step": 3}, "weights")
    assert seen == [expected] * has_bug, result

"""What the Python tests share: their fixtures, and the exit status of a skip."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import warplog

EXIT_SKIPPED = 77


def pytest_sessionfinish(session, exitstatus):
    """Tells CTest of a run that only skipped. One that collected nothing stays a failure."""
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    nothing_failed = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if nothing_failed and outcomes.get("skipped") and not outcomes.get("passed"):
        session.exitstatus = EXIT_SKIPPED


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("WARPLOG_")]:
        monkeypatch.delenv(name)


class Logdump:
    program = Path(warplog.__file__).parent / "bin" / "logdump"

    def run(self, *arguments):
        return subprocess.run([self.program, *arguments], capture_output=True, text=True)

    def json(self, verb, *arguments, status=0):
        result = self.run(verb, "--json", *arguments)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)

    def records(self, *arguments):
        result = self.run("cat", "--json", *arguments)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def watched(self, path="run.wlog"):
        return [record["fields"]["output"] for record in self.records("--event=op", path)]


@pytest.fixture
def logdump():
    return Logdump()


@pytest.fixture
def subject():
    """Runs subject.c, with run.wlog for its log."""

    def run(*arguments, **variables):
        environment = {**os.environ, "WARPLOG_OUT": "run.wlog", **variables}
        subprocess.run(["python_subject", *map(str, arguments)], env=environment, check=True)

    return run


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """For tests of PyTorch."""
    if request.param == "cuda" and not sys.modules["torch"].cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture
def source():
    return Path(__file__).resolve().parents[2]

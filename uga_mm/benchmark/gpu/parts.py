"""Running a part of the check in a process of its own: a CUDA error ruins the process it is in."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

CHECKOUT = Path(__file__).parents[3]
FAILURES = ("failed", "timed out")
_LOG_TAIL = 6000  # characters


@dataclass(frozen=True)
class Part:
    name: str
    arguments: Sequence[str]  # Python's; the path of a file for the result follows them

    def run(self, limit: float, env: Mapping[str, str]) -> dict[str, Any]:
        """Its record, whose ``status`` is passed, skipped, or one of ``FAILURES``."""
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            result, log = Path(folder, "result"), Path(folder, "log")
            # A file, unlike a pipe, cannot be held open by a process that outlives the part.
            with log.open("wb") as output:
                code = _call(
                    [sys.executable, *self.arguments, str(result)],
                    {**env, "UGA_CACHE": folder, "PYTHONUNBUFFERED": "1"},
                    output,
                    limit,
                )
            record = {"status": "passed", **(self.read(result) if result.exists() else {})}
            if code != 0 or not result.exists():
                record["status"] = "timed out" if code is None else "failed"
                record["log"] = log.read_text(errors="replace")[-_LOG_TAIL:]
        return {"name": self.name, "seconds": time.monotonic() - start, **record}

    def read(self, result: Path) -> dict[str, Any]:
        return json.loads(result.read_text())


class HeadStart(Part):
    """It only saves a later part time, so running out of its own is no failure."""

    def run(self, limit: float, env: Mapping[str, str]) -> dict[str, Any]:
        record = super().run(limit, env)
        if record["status"] == "timed out":
            record.update(status="skipped", reason="cut short")
        return record


class Tests(Part):
    @classmethod
    def of(cls, name: str, files: Sequence[str], keywords: str) -> "Tests":
        paths = [str(CHECKOUT / "tests/gpu" / file) for file in files]
        options = ["-k", keywords, "-q", "-rfs", "--tb=short", "-p", "no:cacheprovider"]
        return cls(name, ["-m", "pytest", *paths, *options, "--junitxml"])

    def read(self, result: Path) -> dict[str, Any]:
        outcomes: dict[str, list[str]] = {"passed": [], "skipped": [], "failed": []}
        for case in ElementTree.parse(result).iter("testcase"):
            tags = {child.tag for child in case}
            failed, skipped = tags & {"failure", "error"}, "skipped" in tags
            outcome = "failed" if failed else "skipped" if skipped else "passed"
            outcomes[outcome].append(case.get("name", ""))
        return {"status": "passed" if outcomes["passed"] else "skipped", "tests": outcomes}


def _call(command: list[str], env: Mapping[str, str], output: Any, limit: float) -> int | None:
    """The exit code; None if time ran out."""
    process = subprocess.Popen(
        command, env=env, stdout=output, stderr=subprocess.STDOUT, start_new_session=True
    )
    try:
        return process.wait(limit)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)  # with its loader workers and ranks
            process.wait()

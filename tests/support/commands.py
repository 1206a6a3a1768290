"""The command line, in a process of its own."""

import os
import signal
import subprocess
import sys

RECBENCH = [sys.executable, "-m", "recbench"]


def recbench(*arguments, cwd=None, **environment):
    return subprocess.run(
        [*RECBENCH, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=600,
        cwd=cwd,
        env=os.environ | environment,
    )


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=600, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def trained(evaluation):
    """The stages that an evaluation had to build for its scores. Case studies come after those."""
    built = (stage["name"] for stage in evaluation.to_dict()["stages"] if not stage["reused"])
    return [name for name in built if name != "completions"]


def hear_ctrl_c():
    """A test run that was started in the background would pass on its deafness."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

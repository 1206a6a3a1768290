"""The command line, in a process of its own."""

import os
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
    """The names of the stages that an evaluation had to build."""
    return [stage["name"] for stage in evaluation.to_dict()["stages"] if not stage["reused"]]

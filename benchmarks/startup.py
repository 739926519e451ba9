"""The time from typing a command to its answer."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import best, heading, once, row, times, verdict

_BASELINE = """
import numba

@numba.njit(cache=True)
def add_one(x):
    return x + 1

add_one(1)
"""
_COMMANDS = {"infer asia": ["asia", "-e", "xray=yes"], "infer rts79": ["rts79", "-e", "Lost>555"]}


def _python(cache: Path, *arguments: str) -> str:
    """Run Python with its own kernel cache, and return its standard error."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, check=True, capture_output=True, text=True
    ).stderr


def run(_: Path) -> None:
    """Run the suite."""
    heading(
        "Start-up",
        "Command",
        "First run ever, s",
        "Later runs, s",
        "Against one cached kernel",
        "Target",
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "baseline.py").write_text(_BASELINE)
        baseline, _ = best(partial(_python, folder, str(folder / "baseline.py")), 3)
        row("A script with one cached kernel", "", f"{baseline:.2f}", "", "")
        row(
            "--help",
            "",
            f"{best(partial(_python, folder, '-m', 'tallynet', '--help'))[0]:.2f}",
            "",
            "",
        )
        for label, arguments in _COMMANDS.items():
            command = partial(_python, folder / label, "-m", "tallynet", "infer", *arguments)
            first, said = once(command)
            later, _ = best(command, 3)
            met = first < 30 and "compiling" in said and later <= 2 * baseline
            row(
                label,
                f"{first:.1f}",
                f"{later:.2f}",
                times(later / baseline),
                verdict("30 s; 2x at most", met),
            )

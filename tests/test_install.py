"""The built wheel, run outside the checkout with nowhere to cache its kernels."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest


def test_a_read_only_wheel_runs_the_main_job(tmp_path):
    site, blocked = tmp_path / "site", tmp_path / "blocked"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "tallynet" / "py.typed").exists()
    # Permissions do not stop root, but a file in a folder's place does.
    for path in [blocked, *(init.with_name("__pycache__") for init in site.rglob("__init__.py"))]:
        path.touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(site), "HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}

    arguments = [
        "infer",
        "rts79",
        "-e",
        "Storm=no",
        "-e",
        "Lost>555",
        "-t",
        "U400_1",
        "--format",
        "json",
    ]
    result = subprocess.run(
        [sys.executable, "-m", "tallynet", *arguments],
        cwd=tmp_path,
        env=environment,
        check=True,
        capture_output=True,
        text=True,
    )
    assert "compiling" in result.stderr
    assert json.loads(result.stdout)["posteriors"]["U400_1"]["out"] == pytest.approx(
        0.5334544654, abs=1e-10
    )

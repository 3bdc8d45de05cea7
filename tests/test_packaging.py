"""The built wheel works away from the checkout, without the links in src/srlc."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from support import run_srlc


def test_the_wheel_runs_the_example(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist() if "dist-info" not in name} == {"srlc"}
        wheel.extractall(tmp_path / "site")
    # The cache folder cannot be made, as on a read-only machine, so the kernels are compiled and not kept.
    elsewhere = {"PYTHONPATH": str(tmp_path / "site"), "XDG_CACHE_HOME": os.devnull}
    done = run_srlc("example", "--json", cwd=tmp_path, env={**os.environ, **elsewhere})
    assert json.loads(done.stdout)["status"] == "optimal"
    assert "compiling the solver" in done.stderr

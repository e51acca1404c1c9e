import subprocess
import sys

import pytest

HEAVY = {"pandas", "sklearn", "matplotlib", "scipy.sparse", "scipy.stats", "scipy.optimize"}
PROGRAM = """
import sys
from nearkin.cli.main import main
try:
    sys.exit(main())
finally:
    print(*sys.modules, file=open("modules.txt", "w"), flush=True)
"""


@pytest.fixture
def run(tmp_path):
    """Run a command as its own process. Return the modules it loaded, and its standard error."""

    def run(*arguments, program=PROGRAM):
        command = [sys.executable, "-c", program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return set((tmp_path / "modules.txt").read_text().split()), done.stderr

    return run


def test_small_jobs_load_nothing_heavy(run, tmp_path):
    (tmp_path / "new.csv").write_text("5.1,3.5,1.4,0.2\n")
    assert not run("--help")[0] & {*HEAVY, "numpy", "numba", "pyarrow"}
    run("train", "iris")  # Numba's compiler has imports of its own, on the first run.
    assert not run("train", "iris")[0] & HEAVY
    assert not run("predict", "iris.knn", "new.csv")[0] & HEAVY


def test_pandas_still_loads_for_dates(run, tmp_path):
    (tmp_path / "days.csv").write_text("day,kind\n2020-01-01,a\n3 Feb 2021,b\n2022-03-01,b\n")
    assert "pandas" in run("train", "days.csv", "--target", "kind", "--plain", "-k", "1")[0]


def test_compiling_is_announced_once_and_only_when_it_happens(run, tmp_path):
    (tmp_path / "kernels.py").write_text(
        "from nearkin.kernels.jit import kernel\n"
        "@kernel\ndef double(x): return 2 * x\n"
        "def run(arguments): double(1), double(1.5)\n"
    )
    program = "import kernels, nearkin.cli.info as info; info.run = kernels.run" + PROGRAM
    assert run("info", "m.knn", program=program)[1].count("Compiling") == 1
    assert "Compiling" not in run("info", "m.knn", program=program)[1]

"""Run the examples of the README and the docs, a page at a time, in a folder with examples/.

- A block that needs outside files says so after its language: ```sh no-run
- Of a shell block, the lines that start with one of RUNNABLE are run; `make` and `pip` are not.
- Output is checked where it is shown, after `$ ` or `>>> `. Three dots stand for any text.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
RUNNABLE = ("nearkin ", "cat ", "printf ", "echo ", "head ")
NEVER_RUN = {"faces.md", "scaling.md"}  # Their examples need photos or a cluster.
BLOCK = re.compile(r"^```(python|pycon|console|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if page.name not in NEVER_RUN and BLOCK.search(page.read_text("utf-8"))
]


def run_python(code, names):
    if not code.startswith(">>> "):
        exec(code, names)
        return
    example = doctest.DocTestParser().get_doctest(code, names, "example", None, 0)
    assert not doctest.DocTestRunner(optionflags=LOOSELY).run(example, clear_globs=False).failed
    names.update(example.globs)


def run_shell(language, text):
    text = text.replace("\\\n", "")
    steps = re.split(r"(?m)^\$ ", text)[1:] if language == "console" else text.splitlines()
    for step in steps:
        command, _, shown = step.partition("\n")
        if not command.startswith(RUNNABLE):
            continue
        done = subprocess.run(["bash", "-c", command], capture_output=True, encoding="utf-8")
        assert done.returncode == 2 * shown.startswith("nearkin: error"), (command, done.stderr)
        # Notes come before results. The one about compiling is for first runs only.
        printed = re.sub(r"note: Compiling.*\n", "", done.stderr) if "note: " in shown else ""
        printed = done.stderr if done.returncode else printed + done.stdout
        if shown.strip():
            assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), (command, printed)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, folder):
    names = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language.startswith("py"):
            run_python(text, names)
        else:
            run_shell(language, text)


def test_an_example_with_wrong_output_fails(folder):
    with pytest.raises(AssertionError):
        run_shell("console", "$ echo one\ntwo\n")
    with pytest.raises(AssertionError):
        run_python(">>> 1 + 1\n3\n", {})

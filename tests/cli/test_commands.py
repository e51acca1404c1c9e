import csv
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nearkin.cli.main import main
from nearkin.cli.predict import inert

PEOPLE = """height,weight,sex
6.3,50.2,Male
5.9,79.7,Female
5.1,61.4,Female
5.6,47.1,Male
5.1,59.8,Female
"""
NEARKIN = [sys.executable, "-m", "nearkin"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds people.csv and query.csv, and return its output."""
    monkeypatch.chdir(tmp_path)
    Path("people.csv").write_text(PEOPLE)
    Path("query.csv").write_text("height,weight\n6.0,52.1\n")

    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def people(run):
    return run("train", "people.csv", "-k", 3, "--plain")


def write_table(path, labels, rows=60, header="x,z,label"):
    rng = np.random.default_rng(0)
    with open(path, "w", newline="") as file:
        file.write(header + "\n")
        for code in np.arange(rows) % len(labels):
            csv.writer(file).writerow([*(rng.normal(size=2) + 9 * code).round(3), labels[code]])


def cells(output):
    return list(csv.reader(io.StringIO(output)))


def test_the_five_person_table(run, people):
    assert "too few to split" in people.err
    header, (label, confidence) = cells(run("predict", "people.knn", "query.csv").out)
    assert (header, label) == (["prediction", "confidence"], "Male")
    assert float(confidence) == pytest.approx(2 / 3)
    abstained = run("predict", "people.knn", "query.csv", "--min-confidence", 0.9)
    assert cells(abstained.out)[1] == ["", confidence]
    explained = run("explain", "people.knn", "query.csv").out
    assert "Male 66.67%, Female 33.33%" in explained
    assert all(f"line {line}" in explained for line in (2, 5, 6))


def test_the_summary_and_the_json_agree(run):
    report = json.loads(run("train", "iris", "--json").out)
    assert report.keys() >= {"k", "metric", "target", "test_accuracy", "rows", "dropped_columns"}
    summary = run("train", "iris").out
    low, high = report["test"]["interval"]
    assert f"{report['test_accuracy']:.2%} (95% interval {low:.2%} to {high:.2%})" in summary
    assert all(part in summary for part in ("33.33%", "Balanced", "recall", "Confusion matrix"))
    assert "Every test row has an exact twin" in run("evaluate", "iris.knn", "iris").out


def test_many_classes_keep_the_summary_short(run):
    write_table("many.csv", [f"class number {number}" for number in range(300)], 3000)
    lines = run("train", "many.csv", "--plain").out.splitlines()
    assert len(lines) < 70 and max(map(len, lines)) < 110


def test_ids_are_dropped_and_test_labels_are_matched(run):
    rows = [f"{n + 1},{n // 30 * 5 + n % 7 / 10},{'ab'[n // 30]}" for n in range(60)]
    Path("train.csv").write_text("\n".join(["Id,size,class", *rows]))
    Path("test.csv").write_text(".\n".join(["Id,size,class\n61,0.25,a", "62,5.25,b", ""]))
    output = run("train", "train.csv", "--test", "test.csv", "--json")
    report = json.loads(output.out)
    assert (report["rows"], report["dropped_columns"], report["test_accuracy"]) == (60, ["Id"], 1)
    assert "'Id'" in output.err and "'a.' as 'a'" in output.err


@pytest.mark.parametrize("labels", [["+1", "-1"], ["007", "1.50"], ["+", "-"], ['a,"b', "<=50K"]])
def test_labels_come_back_as_typed(run, labels):
    write_table("t.csv", labels)
    run("train", "t.csv", "--plain")
    assert [row[0] for row in cells(run("predict", "t.knn", "t.csv").out)[1:]] == labels * 30


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+cmd|x", "-1+A1", " =1", "-2+3"])
def test_formulas_are_defused(text):
    assert inert(text) == f"'{text}"


def test_hostile_text_stays_text(run):
    name, labels = "\x1b[2J.csv", ["=cmd()", "\x1b]0;x\x07\u202e"]
    write_table(name, labels, header="\x1b[31mx,z,label")
    outputs = [run("train", name, "--plain", "--out", "m.knn"), run("info", "m.knn")]
    outputs += [
        run(command, "m.knn", name) for command in ("evaluate", "explain", "add", "predict")
    ]
    assert [row[0] for row in cells(outputs[-1].out)[1:3]] == ["'=cmd()", r"\x1b]0;x\x07\u202e"]
    outputs.append(run("info", name, status=2))
    assert not set("\x1b\x07\u202e") & set("".join(out + err for out, err in outputs))
    assert [row[0] for row in cells(run("predict", "m.knn", name, "--raw").out)[1:3]] == labels


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "people.csv"], "will not be replaced"),
        (["--report", "people.csv"], "will not be replaced"),
        (["--out", "absent/m.knn"], "no folder"),
        (["--out", "m", "--report", "m"], "cannot both"),
    ],
)
def test_destinations_are_checked_before_any_work(run, flags, message):
    assert message in run("train", "absent.csv", *flags, status=2).err
    assert Path("people.csv").read_text() == PEOPLE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "people.csv", "query.csv"], "not a nearkin model"),
        (["predict", "people.knn", "absent.csv"], "absent.csv"),
        (["evaluate", "people.knn", "query.csv"], "no column 'sex'"),
        (["explain", "people.knn", "query.csv", "--row", 2], "only 1 row"),
        (["explain", "people.knn", "query.csv", "--row", 0], "count from 1"),
        (["remove", "people.knn", 10**30], "no row with id"),
        (["train", "people.csv", "-k", 6], "k is 6, and there are only 5"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, people, arguments, message):
    output = run(*arguments, status=2)
    assert message in output.err and not output.out


def test_two_writers_lose_nothing(run, people):
    for name in "ab":
        Path(f"{name}.csv").write_text(f"height,weight,sex\n1,{ord(name)},{name}\n")
    writers = [subprocess.Popen([*NEARKIN, "add", "people.knn", f"{name}.csv"]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    run("remove", "people.knn", 0)
    classes = json.loads(run("info", "people.knn", "--json").out)["classes"]
    assert classes == {"Female": 3, "Male": 1, "a": 1, "b": 1}


@pytest.mark.parametrize(("ending", "status"), [("closed pipe", 141), ("Ctrl-C", 130)])
def test_an_interrupted_prediction_ends_quietly(run, people, ending, status):
    Path("long.csv").write_text("height,weight\n" + "6.0,52.1\n" * 20_000)
    with subprocess.Popen(
        [*NEARKIN, "predict", "people.knn", "long.csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"prediction,confidence\n"
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)


@pytest.mark.parametrize(
    ("command", "heavy"),
    [
        ("--help", "numpy"),
        ("train iris", "sklearn scipy.stats scipy.optimize matplotlib"),
        ("predict people.knn query.csv", "sklearn scipy.stats scipy.optimize matplotlib filelock"),
    ],
)
def test_start_up_skips_heavy_modules(run, people, command, heavy):
    traced = [sys.executable, "-X", "importtime", *NEARKIN[1:], *command.split()]
    trace = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "argparse" in imported and not imported & set(heavy.split())

import bz2
import csv
import gzip
import io
import lzma
import random
import sys

import pytest

from nearkin.errors import InputError
from nearkin.readers import lines
from nearkin.readers.dataset import ReadOptions
from nearkin.readers.read import read, read_chunks

CLEAN = "size,weight,kind\n1.5,20,café\n2.5,30,tea\n3.5,40,café\n4.5,50,tea\n"
BODY = CLEAN.split("\n", 1)[1]
ROWS = [line.split(",") for line in BODY.splitlines()]


def cells(data):
    return [[cell.strip() for cell in row.values()] for row in data.table.to_pylist()]


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "space after comma": CLEAN.replace(",", ", "),
    "space before quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n  \n") + ",,\n,,\n",
    "title": "Drinks, by size\n\n" + CLEAN,
    "padded title": "Drinks by size,,\n,,\n" + CLEAN,
    "export details": "Report\nExported:,2024-01-01,\n\n" + CLEAN,
    "comments": "# made by a script\n" + CLEAN.replace("\n3.5", "\n# later\n3.5"),
    "savetxt header": "# " + CLEAN,
    "footnote": CLEAN + "\nSource: our kitchen\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "one line ends in a comma": CLEAN.replace("30,tea", "30,tea,"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_saved_form_reads_like_the_clean_file(saved, form):
    data = read(saved(SAVED_AS[form]))
    assert (data.columns, cells(data)) == (["size", "weight", "kind"], ROWS)


@pytest.mark.parametrize(("suffix", "codec"), [("bz2", bz2), ("xz", lzma)])
def test_other_compressions(saved, suffix, codec):
    assert cells(read(saved(codec.compress(CLEAN.encode()), f"a.csv.{suffix}"))) == ROWS


def test_standard_input(saved, monkeypatch):
    with saved(gzip.compress(CLEAN.encode())).open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert cells(read("-")) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "1,2,3,a\n4,5,6,b\n7,8,9,b\n",
        "0,1,2,3\n4,5,6,7\n8,9,10,11\n",
        "?,20,rare\n2.5,30,tea\n3.5,40,tea\n",
        "red,round,yes\nred,long,no\ngreen,round,no\n",
        "spam\tWin a big prize today\nham\tSee you soon\nham\tOn my way home\n",
        "1,5;2,5;a\n2,5;3,5;b\n",
    ],
)
def test_no_row_of_a_headerless_file_is_lost(saved, text):
    data = read(saved(text))
    assert not data.named
    assert len(data) == text.count("\n")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("colour,shape\nred,round\nred,long\nblue,long\nred,long\n", ["colour", "shape"]),
        ("0,1,2\n0.5,1.5,1\n0.7,2.5,0\n", ["0", "1", "2"]),
        ("2019,2020,zone\n1.5,2,a\n2.5,3,a\n", ["2019", "2020", "zone"]),
        (",a,a\n0,1.5,2\n1,2.5,3\n", ["column 1", "a", "a (3)"]),
        ('"a" "b c"\n"1" 1.5 "x y"\n"2" 2.5 "z"\n', ["row name", "a", "b c"]),
        ("a,b,\n1,2\n3,4\n", ["a", "b", "column 3"]),
        ("a,b\n1,2,\n3,4,\n", ["a", "b", "column 3"]),
        ("Size,,Other\n" + CLEAN, ["size", "weight", "kind"]),
    ],
)
def test_headers(saved, text, names):
    assert read(saved(text)).columns == names


def test_a_junk_first_line_is_skipped_with_a_note(saved):
    data = read(saved("|2x4 folds\n" + BODY.replace(",", ", ")))
    assert cells(data) == ROWS
    assert "line 1, '|2x4 folds'" in data.notes[0]


def test_stray_quotes_swallow_no_rows(saved):
    texts = ['"Wait, he said', "no quotes here", 'a 5" nail', 'and so it ends"', '"Hi" to you']
    data = read(saved("".join(f"ham\t{text}\n" for text in texts)))
    assert data.table["column 2"].to_pylist() == texts


@pytest.mark.parametrize("seed", range(12))
def test_what_the_csv_module_writes_comes_back_with_its_line_numbers(saved, monkeypatch, seed):
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 300)
    rng, separator = random.Random(seed), ",;|"[seed % 3]
    pieces = ["a", "b c", '"', ",", ";", "\n", "é", "''", "\n\n"]
    rows = [[str(i), "x" + "".join(rng.choices(pieces, k=4)) + "y", "k"] for i in range(60)]
    out, starts = io.StringIO(), []
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    for row in [["n", "text", "kind"], *rows]:
        starts.append(out.getvalue().count("\n") + 1)
        writer.writerow(row)
    path = saved(out.getvalue())
    assert len(list(read_chunks(path))) > 2
    data = read(path)
    assert (cells(data), data.origins.tolist()) == (rows, starts[1:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n5.5,60\n", "line 7: 2 cells where the table has 3"),
        (CLEAN + "5,5,60,tea\n", "line 6: 4 cells"),
        ("", "has no rows"),
        ("a,b,c\n", "has no rows"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot read"),
        (bytes(range(256)) * 4, "data.csv"),
    ],
)
def test_bad_files(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_options_override_the_guesses(saved):
    path = saved("1:2\nж:4\n".encode("cp1251"))
    data = read(path, ReadOptions(separator=":", header=True, encoding="cp1251"))
    assert data.table.to_pydict() == {"1": ["ж"], "2": ["4"]}


def test_limits(saved, monkeypatch):
    with pytest.raises(InputError, match="limit is 100,000"):
        read(saved("1," * 100_001 + "1\n"))
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 10)
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 50)
    with pytest.raises(InputError, match="line 2: over 50 characters"):
        read(saved("a,b\n" + "x" * 100))


def test_a_markdown_table(saved):
    data = read(saved("| a | b |\n|---|--:|\n| 1 | x |\n| 2 | y |\n"))
    assert (data.columns[1:3], cells(data)) == (
        ["a", "b"],
        [["", "1", "x", ""], ["", "2", "y", ""]],
    )


def test_damaged_text_gives_rows_or_a_message(saved):
    rng, outcomes = random.Random(0), set()
    for _ in range(150):
        content = bytearray(CLEAN.encode())
        for place in rng.sample(range(len(content)), 3):
            content[place] = rng.choice(b',;"\n\t #{\xe9\x00')
        try:
            outcomes.add(len(read(saved(bytes(content)))) > 0)
        except InputError as error:
            outcomes.add("data.csv" in str(error) and "message")
    assert outcomes == {True, "message"}

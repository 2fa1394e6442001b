"""Long texts to columns and back, against Python's own conversions."""

import csv
import math

import numpy as np
import pytest

from mdpdsl.columns import floats_of
from mdpdsl.formats.tables import text_cells, write_columns
from mdpdsl.weaving import Texts, woven

RANDOM = np.random.default_rng(0).integers(0, 0x7FF0 << 48, 30_000).view(float)
HARD = ["9007199254740993", "1" + "0" * 30, "2.2250738585072011e-308", "4.9e-324", "1e-400", "0.1" + "3" * 60, "-0"]


@pytest.mark.parametrize("odd", [*HARD, ".5", "5.", "+1", "007", "1e999", "nan"])
def test_a_long_column_has_the_floats_of_its_cells(odd):
    cells = [*map(repr, RANDOM.tolist()), odd]
    assert np.array_equal(floats_of(cells), list(map(float, cells)), equal_nan=True)


@pytest.mark.parametrize("odd", ["1,5", "true", "", "1e", "[1]"])
def test_a_long_column_with_a_cell_that_is_no_number(odd):
    with pytest.raises(ValueError, match="could not convert"):
        floats_of([odd, *map(repr, RANDOM.tolist())])


def test_woven_rows(backend):
    names, numbers = Texts.of(["é", "", "日本"]), Texts.of_numbers(np.array([-0.0, math.inf, 0.1]))
    lines = woven(names[np.array([2, 0, 1])], "=", numbers.only(np.array([True, True, False])), ";")
    assert str(lines) == "日本=0.0;é=inf;=;"
    assert str(woven("[", lines.in_runs(np.array([0, 0, 2, 3])).shortened(1), "]")) == "[][日本=0.0;é=inf][=]"


@pytest.mark.parametrize(("name", "delimiter"), [("t.csv", ","), ("t.tsv", "\t")])
def test_a_table_from_columns_reads_back(name, delimiter, tmp_path):
    names, path = ["a,b", 'say "x"', "two\nlines", "tab\there", "", "ü", "=1+1"], tmp_path / name
    write_columns(path, ["name", "x"], [[text_cells(names, path), Texts.of_numbers(RANDOM[:7])]] * 2)
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["name", "x"]
    assert [(text, float(x)) for text, x in rows] == list(zip([*names[:-1], "'=1+1"], RANDOM, strict=False)) * 2

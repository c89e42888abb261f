"""Parsing fronts from CSV dialects, JSON and NumPy files."""

import io
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretoboard.errors import InputError
from paretoboard.formats.tables import table
from paretoboard.formats.tables.fronts import FrontOptions, build_front
from paretoboard.formats.tables.reading import read_table

EXPECTED_VALUES = [[1200.5, -2], [3, 4.25], [0.5, 6]]
PLAIN_CSV = "design,cost,yield\na,1200.5,-2\nb,3,4.25\nc,0.5,6\n"


def read_front(content, **options):
    options = FrontOptions(**options)
    return build_front(read_table(content.encode() if isinstance(content, str) else content, options.header), options)


def make_npy_bytes(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", "|"),
        PLAIN_CSV.replace(",", "   "),
        PLAIN_CSV.replace(",", " , "),
        PLAIN_CSV.replace(",", ";").replace(".", ","),
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        PLAIN_CSV.replace("\n", "\r"),
        PLAIN_CSV.replace("\n", "\n\n,,\n"),
        PLAIN_CSV.replace("\n", ",,\n"),
        "sep=;\n" + PLAIN_CSV.replace(",", ";"),
        "Results of 2026, final\n\n" + PLAIN_CSV,
        "Results,,\nExported 3 May,,\n" + PLAIN_CSV,
        "# a comment\n" + PLAIN_CSV + "# another\n",
        "# " + PLAIN_CSV,
        PLAIN_CSV + "Total,1204,8.25\nMean:,401.3,2.75\n",
        PLAIN_CSV.replace("\n", ",46027\n").replace("46027", "Date", 1),
        PLAIN_CSV.replace("\nc", "\ndesign,cost,yield\nc"),
        'design,cost,yield\n"a","1,200.50",(2)\nb,$3,+4.25\nc,.5,6e0',
        "design;cost;yield\na;1.200,5 €;\u22122\nb;3 €;4,25\nc;0,5 €;6",
    ],
)
def test_every_csv_dialect_gives_the_same_front(text):
    front = read_front(text)
    assert (front.names, front.values.tolist()) == (["cost", "yield"], EXPECTED_VALUES)
    assert front.labels["design"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "content",
    [
        "1200.5,-2\n3,4.25\n0.5,6",
        "# two sets\n 1.2005E+03\t-2.0e+00\n3 4.25 # best\n\n\n0.5 6\n",
        "1200,5 -2\n3 4,25\n0,5 6",
        ",0,1\n0,1200.5,-2\n1,3,4.25\n2,0.5,6",
        make_npy_bytes(np.array(EXPECTED_VALUES)),
        make_npy_bytes(np.asfortranarray(EXPECTED_VALUES, dtype=">f4")),
        json.dumps(EXPECTED_VALUES),
        json.dumps({"columns": ["objective_1", "objective_2"], "data": EXPECTED_VALUES}),
    ],
)
def test_other_tools_formats_give_the_same_values(content):
    assert read_front(content).values.tolist() == EXPECTED_VALUES


def test_blank_lines_separate_sets():
    assert read_front("1 2\n2 1\n\n# next\n\n3 3\n").labels["set"].tolist() == ["1", "1", "2"]


def test_unfinished_optuna_trials_are_skipped_and_counted():
    front = read_front(
        ",number,values_0,values_1,duration,params_lr,state\n0,0,1,5,0 days 00:00:01,0.1,COMPLETE\n"
        "1,1,,,0 days,0.2,FAIL\n2,2,2,7,0 days,0.3,COMPLETE\n3,3,0,9,0 days,0.4,PRUNED\n",
        minimize="values_0",
    )
    assert (front.values.tolist(), front.unfinished, front.minimised) == ([[1, 5], [2, 7]], 2, ["values_0"])
    assert front.labels["params_lr"].tolist() == ["0.1", "0.3"]


@pytest.mark.parametrize("objectives", [None, "all"])
@pytest.mark.parametrize("name", ["run", "Seed", "run_id", "trial number", "config/seed", "#"])
def test_a_numeric_run_or_seed_column_is_an_objective_only_if_requested(name, objectives):
    text = f"{name},cost,yield\n1,1,5\n2,2,7\n"
    assert read_front(text, objectives=objectives).names == ["cost", "yield"]
    assert read_front(text, objectives=f"COST, {name}").values.tolist() == [[1, 1], [2, 2]]


def test_rows_without_finite_numbers_are_reported_by_number():
    text = "cost,yield\n1,5\n,6\n\nNaN,1\n2,inf\n3,oops\n4\n5,5\n6,6\n7,7\n"
    with pytest.raises(InputError, match="rows 3, 5, 6, 7, 8: in row 3, cost is blank"):
        read_front(text)
    front = read_front(text, skip_bad_rows=True)
    assert (len(front.values), front.skipped) == (4, [3, 5, 6, 7, 8])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a;b\n1,234;5\n2,345;6", {}, "decimal: '1,234' in row 2 is 1234 or 1.234"),
        ("0,1,2\n0.5,0.5,0.1\n0.2,0.3,0.4", {}, "header: row 1 counts from 0"),
        ("values_0,values_1,state\n1,2,COMPLETE.\n2,1,COMPLETE", {}, "the state in row 2 is none of Optuna's"),
        ("a,b\n5%,1\n0.07,2", {}, "mixes units"),
        ("a,b\nEUR,kg\n1,2\n3,4", {}, "row 2"),
        ("a,b\n1,2\n3,4,5\n6,7", {}, "row 3 has 3 cells"),
        (PLAIN_CSV, {"objectives": "cost,yeld"}, "'yeld' is not one column; the columns are: design, cost, yield"),
        (PLAIN_CSV, {"minimize": "design"}, "design is not among the objectives"),
        ("design,cost\na,1\nb,2", {}, "a front has 2 to 32 objectives"),
        (PLAIN_CSV.encode("utf-16"), {}, "UTF-8"),
        ("", {}, "no table"),
        (b"PK\x03\x04", {}, "workbook"),
        ('{"columns": ["a", "b"], "data": [[1, 2], [3]]}', {}, "row 2 is not a list of 2"),
        ("[[" * 10_000, {}, "JSON"),
        (make_npy_bytes(np.array([{"a": 1}, None]), allow_pickle=True), {}, "never loaded"),
        (make_npy_bytes(np.zeros((2, 2, 2))), {}, "shape"),
        (pickle.dumps(EXPECTED_VALUES), {}, "file: "),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_ambiguous_or_invalid_input_is_rejected_with_the_cause(content, options, message):
    with pytest.raises(InputError) as error_info:
        read_front(content, **options)
    assert message in str(error_info.value)


def test_the_decimal_and_header_options_resolve_ambiguity():
    assert read_front("a;b\n1,234;5\n2,345;6", decimal="comma").values[0, 0] == 1.234
    assert read_front("a;b\n1,234;5\n2,345;6", decimal="point").values[0, 0] == 1234
    assert [len(read_front("0,1,2\n0.5,0.5,0.1", header=header).values) for header in (True, False)] == [1, 2]


def test_a_table_over_max_rows_is_rejected(monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="more than 100 rows"):
        read_front("1,2\n" * 101)


@given(
    st.lists(st.lists(st.floats(-1e99, 1e99), min_size=3, max_size=3), min_size=1, max_size=20),
    st.sampled_from(",;\t "),
)
def test_floats_round_trip_exactly(rows, separator):
    assert read_front("\n".join(separator.join(map(repr, row)) for row in rows)).values.tolist() == rows

"""Tables as people save and type them."""

import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from model_contents import rows_of

import mdpkit as mk

HEADER = "state,action,next_state,probability,cost\n"
ROWS = "good,run,good,0.75,0\ngood,run,usé,0.25,-12.5\nusé,fix,good,1,1250.5\n"
CLEAN = HEADER + ROWS
SEMICOLONS = CLEAN.replace(",", ";")
EUROPEAN = SEMICOLONS.replace(".", ",")
MODEL = {("good", "run"): (-3.125, {"good": 0.75, "usé": 0.25}), ("usé", "fix"): (1250.5, {"good": 1})}
CELLS = [HEADER.strip().split(","), ["good", "run", "good", 0.75, 0], ["good", "run", "usé", 0.25, -12.5]]
CELLS += [["usé", "fix", "good", 1, 1250.5]]


@pytest.fixture
def read(tmp_path):
    def read(content, name="model.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return mk.MDP.from_table(tmp_path / name, **options)

    return read


@pytest.fixture
def read_sheets(tmp_path):
    def read_sheets(sheets, **options):
        with xlsxwriter.Workbook(tmp_path / "model.xlsx", {"default_date_format": "d-mmm"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, cells in enumerate(rows):
                    sheet.write_row(number, 0, cells)
        return mk.MDP.from_table(tmp_path / "model.xlsx", **options)

    return read_sheets


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": HEADER
    + 'good,run,good,"0,75",0\ngood,run,usé,"0,25","-12,5"\nusé,fix,good,1,"1250,5"',
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "thousands spaces": EUROPEAN.replace("1250", "1\xa0250"),
    "currency": CLEAN.replace("-12.5", "($12.50)").replace("1250.5", "$1250.50"),
    "typeset minus": CLEAN.replace("-", "−"),
    "percent": CLEAN.replace("0.75", "75%").replace("0.25", "25 %"),
    "percent in the heading": CLEAN.replace("probability", "Probability (%)")
    .replace("0.75", "75")
    .replace("0.25", "25")
    .replace(",1,", ",100,"),
    "a heading's percent on fractions": CLEAN.replace("probability", "Probability (%)"),
    "accounting zero": CLEAN.replace("0.75,0", "0.75, $-   ").replace("1250.5", " $1250.50 "),
    "accounting zero in euros": EUROPEAN.replace("0,75;0", "0,75; -   € "),
    "fractions": CLEAN.replace("0.75", "3/4").replace("0.25", "1/4"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "header case and spacing": " State ,ACTION,Next State,Probability,Cost (€)\n" + ROWS,
    "title": "Maintenance, v1.2\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "empty rows": HEADER + "\n" + ROWS.replace("\n", "\n,,,,\n\n"),
    "spaces round cells": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",run,", ', "run",'),
    "spaces after quotes": CLEAN.replace(",run,", ',"run"  ,'),
    "a space before a quote far down": CLEAN + "usé,fix,good,0,1250.5\n" * 300 + ' "usé",fix,good,0,1250.5',
    "decomposed accent": CLEAN.replace("usé", "use\u0301", 1),
    "zero-width space": CLEAN.replace("good", "good\u200b", 1),
    "other columns": "".join(f"{n},{line},note\n" for n, line in enumerate(CLEAN.splitlines())),
    "trailing separators": HEADER + ROWS.replace("\n", ",,\n"),
    "a pair's rows apart": HEADER + "".join(ROWS.splitlines(True)[at] for at in (0, 2, 1)),
    "a repeated successor": CLEAN.replace("0.75,0\n", "0.5,0\ngood,run,good,0.25,0\n"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_gives_the_clean_model(read, content):
    mdp = read(content)
    assert (rows_of(mdp), mdp.sense, list(mdp.states)) == (MODEL, "cost", ["good", "usé"])


REFUSED = [
    ("", "nothing in"),
    (HEADER, "no rows under the header"),
    (CLEAN.encode("cp1252"), "not UTF-8.*encoding='cp1252'"),
    (CLEAN.replace("next_state", "next"), "no column 'next_state'.*columns={'next_state': 'next'}"),
    (CLEAN.replace("state,a", "Date,a"), "columns={'state': 'your heading'}"),
    (CLEAN.replace("probability", "Prob."), "columns={'probability': 'Prob.'}"),
    (CLEAN.replace("cost", "cost,reward"), "both a reward and a cost"),
    (CLEAN.replace("cost", "cost,Cost ").replace("cost", "COST"), "2 columns called 'cost'"),
    (CLEAN.replace("cost", "cost,done"), "'done'.*may say that a row ends the episode"),
    (CLEAN.replace("0.25", "0,25"), "Row 3 .* more cells than the header"),
    (CLEAN.replace("usé,fix", '"usé,fix'), "Row 4 .* quote out of place"),
    ("Title\n\n" + CLEAN.replace("0.25", "#DIV/0!"), "row 5 .* probability is '#DIV/0!'"),
    (CLEAN.replace("-12.5", ""), "row 3 .* cost is empty"),
    (CLEAN.replace("run,usé", "run,"), "row 3 .* next_state is empty.*terminated"),
    (CLEAN + "Total,,,2,1238\n", "row 5 .* action is empty.*total"),
    (CLEAN.replace("-12.5", "$5").replace("1250.5", "€5"), r"cost is '\$5'"),
    (CLEAN.replace("0.25", "0.2"), r"State 'good', action 'run' \(row 2 .* sum to 0.95"),
    (CLEAN.replace("0.25", "NaN"), r"\(row 3 .* probability nan"),
    (CLEAN.replace("0.75", "1.25").replace("0.25", "-0.25"), r"\(row 3 .* probability -0.25"),
    (SAME["a pair's rows apart"].replace("-12.5", "nan"), r"\(row 4 .* cost nan"),
    (CLEAN.replace("run,usé", "run,use"), "leads to 'use', which has no actions. Did you mean 'usé'"),
    (CLEAN + "Good,fix,good,1,5\n", "row 5 .* state 'Good' looks like another spelling of 'good'"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_names_the_cause(read, content, message):
    with pytest.raises(mk.Error, match=message):
        read(content)


@pytest.mark.parametrize("typed", ["Good,run", "good,RUN", "good,run.", "good,ｒｕｎ"])
def test_normalising_does_not_hide_a_misspelled_label(read, typed):
    with pytest.raises(mk.ModelError, match="another spelling"):
        read(CLEAN.replace("good,run,usé", f"{typed},usé"), normalise=True)


@pytest.mark.parametrize(("meant", "typed"), [("1000", '"1,000"'), ("2", "2.0"), ("very worn", "very_worn")])
def test_a_second_spelling_of_a_state_does_not_take_an_action_from_it(read, meant, typed):
    with pytest.raises(mk.ModelError, match=f"row 3 .* another spelling of '{meant}'"):
        read(HEADER + f"{meant},run,{meant},1,5\n{typed},fix,{meant},1,1\n")


def test_labels_that_look_alike_are_different_if_each_is_complete(read):
    mdp = read(HEADER + "AA,b,Aa,1,1\nAA,B,aa,1,2\nAa,b,aa,1,3\naa,b,aa,1,4\n")
    assert (list(mdp.states), list(mdp.actions)) == (["AA", "Aa", "aa"], ["b", "B"])


def test_a_named_encoding(read):
    assert rows_of(read(EUROPEAN.encode("cp1252"), encoding="cp1252")) == MODEL
    with pytest.raises(mk.ArgumentError, match="no text encoding 'ansi-ish'"):
        read(CLEAN, encoding="ansi-ish")


@pytest.mark.parametrize(
    ("separator", "probability", "cost", "options", "expected"),
    [
        (",", "1", "1.250", {}, 1.25),
        (",", "1.0", '"1,250"', {}, 1250),
        (";", "1,0", "1.250", {}, 1250),
        (";", "1,0", "1,250", {}, 1.25),
        (";", "1.0", "1.250", {}, 1.25),
        (";", "1.0", "1,250", {}, 1250),
        ("\t", "1,0", "1.250", {}, 1250),
        (";", "1", "1.250", {"decimal": ","}, 1250),
        (";", "1", "1.250", {"decimal": "."}, 1.25),
        (";", "1", "1,250", {"decimal": ","}, 1.25),
        (";", "1", "1.250", {}, None),
        (";", "1", "1,250", {}, None),
        (",", "1", '"1,250"', {}, None),
    ],
)
@pytest.mark.parametrize("rows_before", [0, 300])
def test_a_mark_before_three_digits_is_settled_by_the_other_numbers(
    read, separator, probability, cost, options, expected, rows_before
):
    rows = [HEADER.strip().split(","), *([f"s{n}", "a", "s", probability, "0"] for n in range(rows_before))]
    content = "\n".join(map(separator.join, [*rows, ["s", "a", "s", probability, cost]]))
    if expected is None:
        with pytest.raises(
            mk.FileError, match=f"row {rows_before + 2} .* may be decimal or may set off thousands"
        ):
            read(content)
    else:
        assert rows_of(read(content, **options))["s", "a"][0] == expected


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        (["10", "-2", "3"], [-2, 3, 10]),
        (["10", "007", "7"], ["10", "007", "7"]),
        (["1", "1.0", "+1"], ["1", "1.0", "+1"]),
        (["NA", "null", "nan", "None", "=A1", "true"], ["NA", "null", "nan", "None", "=A1", "true"]),
        (["1", "9" * 20], ["1", "9" * 20]),
    ],
)
def test_labels_are_integers_only_if_all_round_trip(read, typed, labels):
    mdp = read(HEADER + "".join(f"{label},go,{label},1,0\n" for label in typed), start=typed[0])
    assert list(mdp.states) == labels
    assert str(mdp.states[mdp.start_distribution.argmax()]) == typed[0]


def test_a_workbook_with_a_title_typed_numbers_and_other_sheets(read_sheets):
    rows = [["Maintenance"], [], *CELLS[:2], [], ["good", "run", "usé ", "25%", "-12,5"], CELLS[3]]
    assert rows_of(read_sheets({"Notes": [["state of play"]], "Model": rows})) == MODEL


def test_a_workbook_keeps_every_digit_and_text_that_looks_like_a_number(read_sheets):
    rows = [CELLS[0], ["007", 1, 7, 1 / 3, 1.234], ["007", 1, "007", "2/3", "1,5"], [7, 2, 7, 1, 1e-12]]
    mdp = read_sheets({"Model": rows})
    assert (list(mdp.states), list(mdp.actions)) == (["007", "7"], [1, 2])
    assert mdp.outcomes.reward.tolist() == [1.234, 1.5, 1e-12]
    assert mdp.outcomes.probability == pytest.approx([1 / 3, 2 / 3, 1], abs=1e-15)


def test_a_fraction_that_excel_made_a_date_is_refused(read_sheets):
    with pytest.raises(mk.FileError, match=r"row 2 .* cost is '2024-01-03"):
        read_sheets({"Model": [CELLS[0], ["s", "a", "s", 1, datetime.date(2024, 1, 3)]]})


def test_two_sheets_that_fit_need_a_choice(read_sheets):
    sheets = {"Old": [CELLS[0], ["s", "a", "s", 1, 0]], "New": CELLS}
    assert rows_of(read_sheets(sheets, sheet="New")) == MODEL
    with pytest.raises(mk.FileError, match="Choose with sheet="):
        read_sheets(sheets)
    with pytest.raises(mk.FileError, match="no sheet 'Newer'"):
        read_sheets(sheets, sheet="Newer")


def test_frames_and_parquet(tmp_path):
    frame = pl.DataFrame(CELLS[1:], CELLS[0], orient="row")
    frame.write_parquet(tmp_path / "model [1].parquet")
    pandas = pd.DataFrame(CELLS[1:], columns=CELLS[0])
    for table in [
        *(frame, frame.lazy(), frame.cast({"state": pl.Categorical, "probability": pl.Float32})),
        *(pandas, pandas.set_index(["state", "action"]), pandas.astype({"next_state": "category"})),
        tmp_path / "model [1].parquet",
    ]:
        assert rows_of(mk.MDP.from_table(table)) == MODEL


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "as a workbook"), ("a.parquet", "as Parquet"), ("a.csv.gz", "is compressed")],
)
def test_a_file_of_another_kind(read, name, message):
    with pytest.raises(mk.FileError, match=message):
        read(CLEAN, name)


def test_what_is_no_table(tmp_path, read):
    read(CLEAN).save(tmp_path / "saved")
    for source, message in [
        (tmp_path / "absent.csv", "No such file"),
        (tmp_path, "not an ordinary file"),
        (tmp_path / "saved", "Open it with mk.load"),
        (CELLS, "must be a path, or a Polars or pandas frame"),
    ]:
        with pytest.raises(mk.Error, match=message):
            mk.MDP.from_table(source)


def test_a_cell_with_an_error_is_not_taken_for_empty(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "model.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(
            1, 1, ["state", "action", "next_state", "probability", "reward", "note", "terminated"]
        )
        sheet.write_row(2, 1, ["a", "go", "a", 1, 5])
        for column in 6, 7:
            sheet.write_formula(2, column, "=NA()", None, "#N/A")
    with pytest.raises(mk.FileError, match=r"Row 3 .*#N/A under 'terminated'"):
        mk.MDP.from_table(tmp_path / "model.xlsx")

import csv
import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from run_config import RunConfig, SettingsError
from workloads.datasets import load_dataset
from workloads.datasets.numerals import Notation
from workloads.datasets.splits import held_out
from workloads.workload import Workload

HEADER = ["Patient ID", "dose", "ward", "site", "outcome"]
SITES = ["Zürich", "Site 10", "Site 2"]
ROWS = [
    [f"{i * 37 % 41}", f"{i * 7 % 30 * 99.5}", "ab"[i // 2 % 2], SITES[i % 3], ["no", "yes"][i % 2]]
    for i in range(30)
]


def text(rows=ROWS, header=HEADER, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows([header, *rows])
    return out.getvalue()


def changed(column, change, rows=None):
    return [
        [change(cell) if j == column and i in (rows or [i]) else cell for j, cell in enumerate(row)]
        for i, row in enumerate(ROWS)
    ]


@pytest.fixture
def load(tmp_path_factory):
    def load(content, **choices):
        path = tmp_path_factory.mktemp("table") / "rows.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset(
            str(path), **{"label_column": "outcome", "site_column": "site"} | choices
        )

    return load


def test_a_table_by_hand(load):
    dataset = load(text(), group_column="ward")
    assert (dataset.input_shape, dataset.num_classes) == ((3,), 2)  # the dose and two wards
    assert dataset.site_names == ("Site 2", "Site 10", "Zürich")
    assert dataset.sites.bincount().tolist() == [8, 8, 8]
    assert dataset.test.labels.bincount().tolist() == [3, 3]
    dose = dataset.train.inputs[:, 0]
    assert (dose.mean(), dose.std(correction=0)) == pytest.approx((0, 1), abs=1e-6)
    assert dataset.white.tolist() == [dose.max(), 1, 1]
    assert dataset.groups.tolist() == dataset.test.inputs[:, 2].tolist()
    assert "Left out as identifiers: 'Patient ID'" in dataset.notes


def german(cell):
    return f"{float(cell):,}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "tabs and UTF-16": text(delimiter="\t").encode("utf-16"),
    "BOM": text().encode("utf-8-sig"),
    "German Windows": text(changed(1, german), delimiter=";").encode("cp1252"),
    "quoted decimal commas": text(changed(1, german)),
    "thousands": text(changed(1, lambda cell: f"${float(cell):,}")),
    "titles": "sep=,\nOutcome,2024,,,\n\n" + text(),
    "empty rows and columns": text([["", *row, ""] for row in ROWS], ["", *HEADER, ""]) + ",,,\n",
    "case and spaces": text(changed(4, lambda cell: f" {cell.upper()}. ", [3, 4])),
    "header": text(header=[f" {name.upper()}" for name in HEADER]),
    "footers": text() + "Total,9,,,30\nExported on Monday\n",
    "old Mac": text(lineterminator="\r"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_spreadsheets_save_it_gives_the_clean_result(load, form):
    clean, saved = load(text()), load(SAVED[form])
    torch.testing.assert_close((saved.train, saved.test), (clean.train, clean.test), rtol=0, atol=0)
    assert saved.site_names == clean.site_names


def test_the_test_rows_do_not_reach_training(load):
    strata = np.array([(row[4] == "yes") * 3 + 2 - SITES.index(row[3]) for row in ROWS])
    tested = held_out(strata)[1].tolist()
    for column, value in ((1, "1e6"), (2, "a new ward")):
        other = load(text(changed(column, lambda _, value=value: value, tested)))
        assert torch.equal(other.train.inputs, load(text()).train.inputs)
        assert not torch.equal(other.test.inputs, load(text()).test.inputs)


def test_gaps_get_the_mean_and_rows_without_a_label_are_counted(load):
    dataset = load(text(changed(1, lambda _: "N/A", [0, 1])) + "5,1.5,a,Site 2,\n")
    assert (torch.cat([dataset.train.inputs, dataset.test.inputs])[:, 0] == 0).sum() == 2
    assert "Rows left out for want of a label: 1, first at line 32" in dataset.notes


def test_a_running_number_is_no_feature_and_columns_can_be_ignored(load):
    rows = [[i, *row[1:]] for i, row in enumerate(ROWS)]
    assert load(text(rows, ["n", *HEADER[1:]]), ignore_columns="Ward").input_shape == (1,)


@pytest.mark.parametrize(
    ("content", "choices", "message"),
    [
        (text(), {"label_column": "outcom"}, "Did you mean 'outcome'"),
        (text(), {"label_column": None}, "Set label-column.*'dose'"),
        (text(), {"label_column": "dose"}, "30 different values"),
        (text(), {"site_column": "outcome"}, "is the label-column"),
        (text(), {"ignore_columns": "dose,ward"}, "no column to learn from"),
        (text(changed(1, lambda _: "<5", [4])), {}, "line 6: '<5' is not a number"),
        (text(changed(1, lambda _: "1,234"), delimiter=";"), {}, "line 2: '1,234' may have"),
        (text(changed(3, lambda _: "", [1])), {}, "line 3: the site column"),
        (text() + "1,2,5,a,Site 2,no\n", {}, "line 32, has 6 cells"),
        (text().replace("Zürich", '"Zürich', 1), {}, "line 2.*open quote"),
        (text(header=[*HEADER[:2], "outcome", *HEADER[3:]]), {}, "2 columns named"),
        (text([]), {}, "no row with a label"),
        ("", {}, "no header"),
        (b"PK\x03\x04\x00\x00\x81\x00", {}, "CSV UTF-8"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_explained(load, content, choices, message):
    with pytest.raises(SettingsError, match=message):
        load(content, **choices)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_either_notation_reads_back_what_it_writes(value):
    assert Notation(".", ",").number(f"{value:,}") == value
    assert Notation(",", ".").number(german(value)) == value


def test_the_sites_become_the_clients_unless_the_settings_differ(tmp_path):
    (path := tmp_path / "rows.csv").write_text(text())
    settings = {"dataset": str(path), "label-column": "outcome", "site-column": "site"}
    assert Workload(RunConfig.of(settings)).client_names == ["Site 2", "Site 10", "Zürich"]
    assert (
        len(Workload(RunConfig.of(settings | {"partition": "iid", "clients": 4})).rows_of(3)) == 6
    )
    with pytest.raises(SettingsError, match="from 3 sites, but the run has 4"):
        Workload(RunConfig.of(settings | {"clients": 4}))
    with pytest.raises(SettingsError, match="num-supernodes=3"):
        RunConfig.for_federation(settings, 2)
    with pytest.raises(SettingsError, match="label-column needs a CSV file"):
        RunConfig.of({"label-column": "outcome"})


@pytest.mark.parametrize(
    ("step", "features", "note"), [(1, 1, "Left out as identifiers"), (9973, 2, "Used, though")]
)
def test_shuffled_whole_numbers_that_never_repeat_are_named(load, step, features, note):
    rows = [[100_000 + step * (i * 37 % 101), i % 7, SITES[i % 3], i % 2] for i in range(101)]
    dataset = load(text(rows, ["Fall-Nr.", "dose", "site", "outcome"]))
    assert dataset.input_shape == (features,)
    assert any(each.startswith(note) and each.endswith(": 'Fall-Nr.'") for each in dataset.notes)

import json
import os

import numpy as np
import pytest

from fedsieve import NormClip, Sieve
from fedsieve.cli import main
from tests.flower.harness import MessageServer, Sent, node, scalars
from tests.operations.test_watch_and_overrides import FILTER, ROUND, SITES, START


def events(path, kind="verdict"):
    return [
        each for each in map(json.loads, path.read_text().splitlines()) if each["event"] == kind
    ]


def printed(capsys, *arguments):
    capsys.readouterr()
    main(["audit", *map(str, arguments)])
    return capsys.readouterr().out


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


def test_each_decision_is_logged_by_the_operators_name_for_the_site(Server, log, caplog):
    server = Server(START, FILTER, sites=SITES, audit_log=log)
    server.train([*ROUND, *scalars(np.nan), Sent(error="out of memory")])

    rows = events(log)
    assert [(each["site"], each["decision"]) for each in rows[3:]] == [
        ("Cork", "accepted"),
        ("St. Gallen", "rejected"),
        ("node 105", "invalid"),
        ("node 106", "absent"),
    ]
    assert rows[4]["evidence"] == {
        "score": 82**2 + 85**2,
        "norm": 88,
        "median_norm": 3,
        "samples": 10,
        "share": 0,
    }
    assert (rows[4]["round"], rows[4]["enforced"], rows[4]["format_version"]) == (1, True, 1)
    assert "St. Gallen: Krum score" in caplog.text and "rejected 2 of 6 replies" in caplog.text
    assert [
        server.metrics[f"fedsieve-{each}"] for each in ("accepted", "rejected", "invalid", "absent")
    ] == [4, 1, 1, 1]


def test_changes_of_overrides_are_logged(Server, log):
    overrides = {"Oslo": "exclude"}
    server = Server(START, sites=SITES, overrides=overrides, audit_log=log)
    server.train(ROUND)
    server.train(ROUND)
    overrides.clear()
    server.train(ROUND)
    changes = [(each["round"], each["site"], each["override"]) for each in events(log, "override")]
    assert changes == [(1, "Oslo", "exclude"), (3, "Oslo", None)]


def test_the_command_prints_each_sites_record_across_runs_and_a_torn_line(log, capsys):
    MessageServer(START, FILTER, sites=SITES, audit_log=log, watch=True).train(ROUND)
    with log.open("a") as file:
        file.write('{"format_version": 1, "eve')
    before = log.read_text()
    MessageServer(START, FILTER, sites=SITES, audit_log=log).train(ROUND)
    assert log.read_text().startswith(before)

    overview = [line.split() for line in printed(capsys, log).splitlines()]
    assert ["Oslo", "2", "2", "0", "0", "0", "0", "0", "0", "0"] in overview
    assert ["St.", "Gallen", "2", "0", "2", "0", "0", "0", "0", "0", "0"] in overview
    first, second, damage = printed(capsys, log, "--site", "st. gallen").splitlines()
    assert "rejected (watch mode, not enforced): Krum score" in first and "rejected: Krum" in second
    assert damage == "Damaged lines skipped: 1"


def test_an_accepted_update_that_is_cut_to_under_half_is_told(Server, log, capsys, caplog):
    Server(START, "norm-clip", sites=SITES, audit_log=log).train(ROUND)
    scales = [each["evidence"]["scale"] for each in events(log)]
    assert scales == pytest.approx([1, 1, 1, 3 / 6, 3 / 88])
    assert "St. Gallen" in caplog.text and "Cork" not in caplog.text
    *rows, latest = printed(capsys, log).splitlines()
    assert [row.split()[-1] for row in rows] == ["cut", "0", "0", "0", "0", "1"]
    assert latest.startswith("St. Gallen, latest: round 1 accepted but cut: ")
    assert latest.endswith("; clipped to 3.4% of its length")


def test_a_reason_gives_the_scale_of_a_filter_and_its_rule_together(Server, log):
    sieve = Sieve(rule=NormClip(bound=1))
    Server(START, sieve, audit_log=log).train(scalars(5, 20))  # Sieve halves the second
    assert [each["reason"].split("; ")[-1] for each in events(log)] == [
        "clipped to 20.0% of its length",
        "clipped to 5.0% of its length",
    ]


def test_numbered_sites_are_listed_by_their_number(log, capsys):
    sites = {node(0): "ward 10", node(1): "Ward 9", node(2): "ward 2"}
    MessageServer(START, sites=sites, audit_log=log).train(scalars(1, 2, 3))
    _, *lines = printed(capsys, log).splitlines()
    assert [line.split()[1] for line in lines[:3]] == ["2", "9", "10"]


def test_names_and_reasons_stay_text(log, capsys):
    server = MessageServer(START, sites={node(0): "[red]:smile:%s"}, audit_log=log)
    server.train([Sent(error="\x1b[2J[/bold]\nforged line")])
    shown = printed(capsys, log)
    assert "[red]:smile:%s" in shown and "[/bold]\\nforged" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        ("a,b\n1,2\n", "holds no verdicts"),
        ('{"format_version": 2}\n', "newer"),
    ],
)
def test_the_command_explains_a_wrong_file(log, capsys, content, message):
    if content:
        log.write_text(content)
    with pytest.raises(SystemExit):
        main(["audit", str(log)])
    assert message in capsys.readouterr().err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_lines_wait_out_a_full_disk(log, caplog):
    server = MessageServer(START, audit_log=log)
    log.unlink()
    log.symlink_to("/dev/full")
    server.train(ROUND)
    assert "No space left on device" in caplog.text
    log.unlink()
    server.train(ROUND)
    assert [each["round"] for each in events(log)] == [1] * 5 + [2] * 5

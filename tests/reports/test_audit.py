import json

from simulation.report.content.sites import Audit
from simulation.report.document import Limits
from simulation.report.public import report
from tests.reports.folders import audit_entry, files, rows, shown, store, store_lines


def test_a_log_gives_each_sites_record_evidence_and_reasons(tmp_path):
    log = tmp_path / "hospitals.jsonl"
    high = {"evidence": {"score": 9.0, "norm": 4.0}, "enforced": False}
    entries = [
        *(audit_entry("north", round) for round in (1, 2, 3)),
        audit_entry("south", 1, "rejected", "played again after a crash"),
        audit_entry("south", 1),
        audit_entry("south", 2, "rejected", "loss too high", **high),
        audit_entry("south", 3, "absent", "no reply", evidence={}),
        audit_entry("south", 1, run="restarted", time="2026-01-02T00:00:00+00:00"),
        "damaged",
    ]
    store_lines(log, entries)
    page = report(log).read_text()
    assert report(tmp_path).read_text().count("<table") == page.count("<table") == 3
    assert shown(tmp_path, "sites-records")["south"] == {
        "Rounds": "4",
        "Accepted": "2",
        "Rejected": "1",
        "Absent": "1",
        "Refused (%)": "33.33",
        "Latest setback": "round 3, absent: no reply",
    }
    assert shown(tmp_path, "sites-evidence")["south"] == {"score": "1", "norm": "1"}
    absent, rejected = rows(tmp_path, "reasons-south")
    assert (absent["score"], rejected["score"], rejected["Enforced"]) == ("", "9.0", "no")
    assert "1 damaged line" in page and "Watch mode" in page and "no ground truth" in page
    assert sum(name.startswith("sites-decisions") for name in files(tmp_path)) == 4  # two runs


def test_a_log_of_faults_alone_has_no_evidence_to_draw(tmp_path):
    fault = audit_entry("north", 1, "invalid", "NaN in the loss", phase="evaluate", evidence={})
    store_lines(tmp_path / "audit.jsonl", [fault])
    report(tmp_path)
    assert rows(tmp_path, "reasons-north")[0]["Reason"] == "NaN in the loss"


def test_a_huge_log_is_read_from_its_end_and_says_so(tmp_path):
    log = tmp_path / "audit.jsonl"
    store_lines(log, [audit_entry("north", round) for round in range(10, 20)])
    audit = Audit(log, Limits(verdict_bytes=log.stat().st_size * 0.35), "")
    assert audit.facts[0].startswith("1 site, 3 rounds in 1 run, from 2026-01-01T00:17")
    assert len(audit.warnings) == 1 and "--all" in audit.warnings[0]


def test_a_deployed_run_has_its_results_and_its_sites(released):
    folder = released / "finished"
    config = json.loads((folder / "config.json").read_text())
    config["settings"] |= {"sites": "/server/sites.toml", "overrides": "/server/overrides.toml"}
    store(folder / "config.json", **config)
    page = report(folder).read_text()
    assert shown(folder, "sites-records")["client 4"]["Rejected"] == "6"
    assert "results-model-quality" in page and "--sites" not in page and "--overrides" not in page

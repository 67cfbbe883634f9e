"""Tells the operator of each round, by site name, in Flower's log and in the audit log."""

import uuid
from collections.abc import Iterable, Mapping
from logging import INFO, WARNING
from typing import Any

from strategies.log import logger
from strategies.operations.audit import AuditLog
from strategies.operations.findings import Finding, is_setback
from strategies.operations.sites import Override, Sites


class Reporter:
    def __init__(
        self, sites: Sites, audit: AuditLog | None, defense: Mapping[str, Any], *, watch: bool
    ) -> None:
        self.run = uuid.uuid4().hex  # kept across a resume
        self.findings: dict[str, list[Finding]] = {"train": [], "evaluate": []}
        self._sites, self._audit, self._watch = sites, audit, watch
        self._overrides: dict[int, Override] = {}
        self._news = [{"event": "start", "defense": defense, "watch": watch}]

    def report(self, number: int, phase: str, findings: Iterable[Finding]) -> None:
        self.findings[phase] = ordered = sorted(findings, key=lambda each: each.node_id)
        self._note_overrides(number)
        setbacks = [each for each in ordered if is_setback(each.decision, each.evidence)]
        for each in setbacks:
            level = WARNING if each.decision in ("invalid", "absent", "skipped") else INFO
            logger.log(
                level,
                "Round %d, %s: %s%s",
                number,
                self._sites.name(each.node_id),
                each.reason,
                self._remark(each),
            )
        if phase == "train":
            replies = [each for each in ordered if each.judged]
            verb = "would reject" if self._watch else "rejected"
            logger.info(
                "Round %d: %s %d of %d replies",
                number,
                verb,
                sum(not each.counts for each in replies),
                len(replies),
            )
        if self._audit:
            # No defense judges evaluation replies, so only the faulty ones are news.
            verdicts = (
                self._verdict(phase, each) for each in (ordered if phase == "train" else setbacks)
            )
            self._audit.append(
                {"run": self.run, "round": number, **event} for event in [*self._news, *verdicts]
            )
        self._news = []

    def _note_overrides(self, number: int) -> None:
        before, self._overrides = self._overrides, dict(self._sites.overrides)
        seen = self._sites.names.keys() | {each.node_id for each in self.findings["train"]}
        for node_id in sorted(before.keys() | self._overrides.keys()):
            if (now := self._overrides.get(node_id)) != before.get(node_id):
                site = self._sites.name(node_id)
                if now and node_id not in seen:
                    logger.warning(
                        "The override for %s matches no site, and no node of round %d.",
                        site,
                        number,
                    )
                logger.warning(
                    "Round %d, %s: the operator's override is now: %s", number, site, now or "none"
                )
                self._news.append(
                    {"event": "override", "node_id": node_id, "site": site, "override": now}
                )

    def _enforced(self, finding: Finding) -> bool:
        return not self._watch or finding.decision in ("invalid", "absent")

    def _remark(self, finding: Finding) -> str:
        return "" if self._enforced(finding) else " (watch mode, not enforced)"

    def _verdict(self, phase: str, finding: Finding) -> dict[str, Any]:
        return {
            "event": "verdict",
            "phase": phase,
            "node_id": finding.node_id,
            "site": self._sites.name(finding.node_id),
            "decision": finding.decision,
            "enforced": self._enforced(finding),
            "evidence": finding.evidence,
            "reason": finding.reason,
        }

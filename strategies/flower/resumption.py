"""Saves a defended strategy after each round, and puts it back after a restart."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from strategies.flower import inner_state
from strategies.guard import Guard
from strategies.log import logger
from strategies.operations.checkpoint import (
    CheckpointError,
    Snapshot,
    read_snapshot,
    write_snapshot,
)
from strategies.operations.findings import Finding
from strategies.replies.codec import decode, encode, read_header

Encoded = Mapping[str, bytes]


class Resumption:
    """Flower's loops always start at round 1, so the rounds up to `done` are passed over."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        guard: Guard,
        strategies: Sequence[object],
        *,
        own_seed: bool,
    ) -> None:
        self._path = Path(path).expanduser().resolve()
        self._guard, self._strategies = guard, strategies
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._path.parent).close()
        except OSError as error:
            raise ValueError(
                f"The checkpoint cannot be written: {error}. Choose another path."
            ) from None
        self._saved = read_snapshot(self._path)
        self._model: Encoded | None = None
        self.done: int = self._saved.facts["round"] if self._saved else 0
        kept = self._saved.section("metrics") if self._saved else {}
        self.metrics: dict[str, Any] = json.loads(kept["json"].tobytes()) if kept else {}
        for key, now in self._identity().items():
            if self._saved and (then := self._saved.facts[key]) != now:
                raise CheckpointError(self._path, f"belongs to another {key}: {then}, not {now}")
        if self._saved and not own_seed:
            guard.seed = self._saved.facts["seed"] or 0  # the default when none was saved
        elif self._saved and self._saved.facts["seed"] not in (None, guard.seed):
            raise CheckpointError(self._path, "belongs to another seed; leave seed= out to use it")

    def model_for(self, given: Encoded) -> Encoded:
        """The saved model until a new round has been played; `given` must be of its kind."""
        if self._saved is not None:
            self._restore(self._saved, given)
            self._saved = None
        return self._model or given

    def save(self, number: int, model: Encoded) -> None:
        self._model = None
        described, inner = inner_state.capture(self._strategies)
        sections = {
            "model": {key: decode(data) for key, data in model.items()},
            "defense": {
                key: value.numpy() for key, value in self._guard.defense.state_dict().items()
            },
            "inner": inner,
            # They grow with the rounds, and the header that holds the facts has a limit.
            "metrics": {"json": np.frombuffer(json.dumps(self.metrics).encode(), np.uint8)},
        }
        facts = {
            "round": number,
            "seed": self._guard.seed,
            "arrays": {
                key: [list(array.shape), array.dtype.name]
                for key, array in self._guard.sent.arrays.items()
            },
            "inner": described,
            "guard": self._guard_facts(),
            **self._identity(),
        }
        tensors = {
            f"{name}/{key}": array
            for name, section in sections.items()
            for key, array in section.items()
        }
        write_snapshot(self._path, Snapshot(facts, tensors))

    def _restore(self, saved: Snapshot, given: Encoded) -> None:
        headers = {key: read_header(data) for key, data in given.items()}
        arrays = {key: [list(header.shape), header.dtype.name] for key, header in headers.items()}
        for key in [*arrays, *saved.facts["arrays"]]:
            then, now = saved.facts["arrays"].get(key, "missing"), arrays.get(key, "missing")
            if then != now:
                raise CheckpointError(
                    self._path, f"belongs to another model: its array {key!r} is {then}, not {now}"
                )
        self._guard.broadcast(given)  # replies are held to the initial model's dtypes
        self._recall(saved.facts["guard"])
        self._guard.defense.load_state_dict(
            {key: torch.from_numpy(value) for key, value in saved.section("defense").items()}
        )
        inner_state.restore(self._strategies, saved.facts["inner"], saved.section("inner"))
        model = saved.section("model")
        self._model = {key: encode(model[key]) for key in saved.facts["arrays"]}
        logger.warning("Resuming after round %d from %s.", self.done, self._path)

    def _guard_facts(self) -> dict[str, Any]:
        reporter, validators = self._guard.reporter, self._guard.intake.validators
        return {
            "run": reporter.run,
            "findings": [asdict(each) for each in reporter.findings["train"]],
            "forms": {phase: each.form.last for phase, each in validators.items()},
        }

    def _recall(self, facts: Mapping[str, Any]) -> None:
        reporter, validators = self._guard.reporter, self._guard.intake.validators
        reporter.run = facts["run"]
        reporter.findings["train"] = [Finding(**each) for each in facts["findings"]]
        for phase, form in facts["forms"].items():
            validators[phase].form.last = tuple(form)

    def _identity(self) -> dict[str, Any]:
        """What the saved state depends on. The rule behind a filter is free to change."""
        defense = self._guard.defense
        return {
            "strategy": [type(each).__name__ for each in self._strategies],
            "defense": {type(defense).__name__: defense.model_dump(mode="json", exclude={"rule"})},
        }

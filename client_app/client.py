"""What a client does with the global model."""

from typing import cast

from flwr.app import ArrayRecord, MetricRecord, RecordDict

from attacks.adversary import Adversary
from attacks.attack import Collusion
from run_config import RunConfig, random_stream
from workloads.process import prepare_process
from workloads.training import local_batches, train
from workloads.vectors import from_vector, to_vector
from workloads.workload import Workload


class Client:
    """Acts for any client of one run. It keeps nothing of one message for the next."""

    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self._adversary = Adversary(config)
        self._workload = Workload(config)
        self._model = self._workload.new_model()

    def train(self, number: int, instruction: RecordDict) -> RecordDict:
        config, model, dataset = self.config, self._model, self._workload.dataset
        round, received = (
            _round_of(instruction),
            instruction.array_records["arrays"].to_torch_state_dict(),
        )
        rows = self._workload.rows_of(number)
        batches = local_batches(
            dataset.train, rows, config, random_stream(config.seed, "batches", round, number)
        )
        malice = self._adversary.turn(number, round, dataset)
        if malice:
            attack, turn = malice
            batches = (attack.poison(batch, turn) for batch in batches)

        model.load_state_dict(received)
        loss = train(model, batches, config, round)
        trained = model.state_dict()
        if malice:
            start = to_vector(received, model)
            trained |= from_vector(
                start + attack.distort(to_vector(trained, model) - start, turn), model
            )
        metrics = MetricRecord({"num-examples": len(rows), "train-loss": loss})
        return RecordDict({"arrays": ArrayRecord(trained), "metrics": metrics})

    def craft(self, number: int, instruction: RecordDict) -> RecordDict:
        """A colluder's parameters, made from what the relay has seen of the round."""
        malice = self._adversary.turn(number, _round_of(instruction), self._workload.dataset)
        if malice is None or not isinstance(attack := malice[0], Collusion):
            raise ValueError(f"Client {number} is no colluder.")
        start = to_vector(instruction.array_records["arrays"].to_torch_state_dict(), self._model)
        update = attack.craft(
            instruction.array_records["intelligence"].to_torch_state_dict(), start, malice[1]
        )
        return RecordDict({"arrays": ArrayRecord(from_vector(start + update, self._model))})


_latest: Client | None = None


def client_for(config: RunConfig) -> Client:
    """The process's client, made anew only when the run changes."""
    global _latest
    prepare_process(config.threads)
    if _latest is None or _latest.config != config:
        _latest = Client(config)
    return _latest


def _round_of(instruction: RecordDict) -> int:
    return cast(int, instruction.config_records["config"]["server-round"])

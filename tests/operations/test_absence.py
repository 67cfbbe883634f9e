import pytest
from flwr.app import Message, RecordDict

from attacks.adversary import Adversary
from client_app import make_client_app
from run_config import RunConfig
from server_app.experiment import Experiment
from server_app.roster import ClaimedRoster, DeclaredRoster
from simulation.local import LocalGrid
from tests.flower.harness import scalars
from tests.operations.test_watch_and_overrides import ROUND, SITES, START
from tests.runs.helpers import lines


def needing(server, count):
    server.inner.min_available_nodes = server.inner.min_available_clients = count
    return server


def test_a_missing_site_is_waited_for_once_by_name_then_done_without(Server, caplog):
    server = needing(Server(START, sites=SITES, node_wait=0.05), 5)
    for _ in range(3):
        assert server.train(ROUND[:4])["w"] == pytest.approx(3)
    assert caplog.text.count("s for St. Gallen (4 of 5 are connected)") == 1
    assert server.strategy.last_findings[4].decision == "absent" and len(server.verdicts) == 4
    assert server.inner.min_available_nodes == server.inner.min_available_clients == 5

    server.train(ROUND)
    server.train(ROUND[:4])
    assert caplog.text.count("Going on without St. Gallen") == 2


def test_fewer_than_half_end_the_wait_with_their_names(Server):
    with pytest.raises(TimeoutError, match=r"Cork, Graz, St\. Gallen \(2 of 5"):
        needing(Server(START, sites=SITES, node_wait=0.05), 5).train(ROUND[:2])


def test_a_round_that_most_nodes_drop_out_of_is_skipped(Server):
    server = needing(Server(START, "median"), 5)
    assert server.train(ROUND, order=[0, 4])["w"] == 0
    assert [server.metrics[f"fedsieve-{each}"] for each in ("skipped", "absent", "rejected")] == [
        2,
        3,
        0,
    ]
    assert server.train(ROUND, order=[0, 1, 4])["w"] == 2


def test_a_silent_node_is_absent_and_gets_no_verdict(Server):
    server = Server(START)
    server.train(scalars(1, 3, 50), order=[0, 1])
    assert server.rejected == [] and server.metrics["fedsieve-absent"] == 1


class Unreliable(LocalGrid):
    """`mishap(grid, message)` may return a reply in the node's place, or False for silence."""

    def __init__(self, config, mishap):
        super().__init__(make_client_app(config), config.clients)
        self.mishap = mishap

    def send_and_receive(self, messages, *, timeout=None):
        replies = []
        for message in messages:
            reply = self._deliver(message)
            instead = (
                self.mishap(self, message) if message.metadata.message_type != "query" else None
            )
            replies += [] if instead is False else [instead or reply]
        return replies


def decisions(tmp_path, mishap, declared=False, **settings):
    config = RunConfig.of(
        {"out": tmp_path, "rounds": 4, "node-wait": 0.05, "defense": "oracle", **settings}
    )
    experiment, grid = Experiment(config), Unreliable(config, mishap)
    experiment.run(
        grid, DeclaredRoster(grid, grid.get_node_ids()) if declared else ClaimedRoster(grid, 1)
    )
    rows = lines(tmp_path, "verdicts.jsonl")
    return experiment.summary, {
        i: [each["decision"] for each in rows if each["node_id"] == i] for i in range(10)
    }


def round_in(message):
    return message.content["config"]["server-round"]


@pytest.mark.parametrize("api", ["message", "legacy"])
@pytest.mark.parametrize(("declared", "last"), [(False, "accepted"), (True, "absent")])
def test_a_node_dies_and_comes_back_under_a_new_id(tmp_path, api, declared, last):
    dead = []

    def mishap(grid, message):
        if (round_in(message), message.metadata.dst_node_id) == (2, 100):
            dead.append(grid._contexts.pop(100))
            return False
        if round_in(message) == 3:
            grid._contexts[999] = dead[0]
        return None

    summary, by_client = decisions(tmp_path, mishap, declared, api=api)
    assert by_client[0] == ["accepted", "absent", "absent", last]
    assert summary["false_positive_rate"] == 0


@pytest.mark.parametrize("api", ["message", "legacy"])
@pytest.mark.parametrize("stage", ["train", "train.craft"])
@pytest.mark.parametrize("garbage", [False, True], ids=["silent", "garbage"])
def test_collusion_survives_the_loss_of_a_colluder(tmp_path, api, stage, garbage):
    lost, *others = sorted(Adversary(RunConfig(attack="trim")).attackers(1))

    def mishap(grid, message):
        if (message.metadata.dst_node_id, message.metadata.message_type) == (100 + lost, stage):
            return garbage and Message(RecordDict(), reply_to=message)
        return None

    _, by_client = decisions(
        tmp_path, mishap, attack="trim", defense="safefl-cl", api=api, rounds=1
    )
    assert [by_client[each] for each in others] == [["rejected"]] * 2
    assert by_client[lost] == [
        "accepted" if stage != "train" else "invalid" if garbage else "absent"
    ]


def test_the_roster_forgets_departed_nodes():
    grid = LocalGrid(make_client_app(), 3)
    roster = ClaimedRoster(grid, 1)
    for node_id in range(102, 150):
        grid._contexts[node_id + 1] = grid._contexts.pop(node_id)
        assert roster.connected() == {0: 100, 1: 101, 2: node_id + 1}
    assert len(roster._claims) == 3

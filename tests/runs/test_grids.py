"""Newer Flower pushes messages and pulls the replies, where older calls send_and_receive."""

from flwr.app import Message, RecordDict

from client_app import make_client_app
from run_config import RunConfig
from server_app.exchange import exchange
from server_app.experiment import Experiment
from server_app.roster import ClaimedRoster
from simulation.local import LocalGrid
from strategies.operations.records import read_records


class FirstNodeSilent(LocalGrid):
    def send_and_receive(self, messages, *, timeout=None):
        heard = (each for each in messages if each.metadata.dst_node_id != self.get_node_ids()[0])
        return [Message(RecordDict(), reply_to=each) for each in heard]


def test_each_reply_is_pulled_once_and_silence_gets_no_id():
    grid = FirstNodeSilent(None, 3)
    nodes = grid.get_node_ids()
    silent, second, _ = grid.push_messages(Message(RecordDict(), each, "query") for each in nodes)
    assert silent == ""
    assert [each.metadata.src_node_id for each in grid.pull_messages([second])] == [nodes[1]]
    assert grid.pull_messages([second]) == []
    assert [each.metadata.src_node_id for each in grid.pull_messages()] == [nodes[2]]


class Remote(LocalGrid):
    """As a SuperLink's grid, it gives every message an id. Its first node never answers."""

    def push_messages(self, messages):
        super().push_messages(messages)
        self._replies = {
            key: each
            for key, each in self._replies.items()
            if each.metadata.src_node_id != min(self._contexts)
        }
        return [each.metadata.message_id for each in messages]


def test_a_node_that_has_left_is_not_waited_for():
    grid = Remote(lambda message, context: Message(RecordDict(), reply_to=message), 3)
    asked = [Message(RecordDict(), each, "query") for each in grid.get_node_ids()]
    grid.get_node_ids = lambda: [asked[1].metadata.dst_node_id]  # the last left after its reply
    replies = exchange(grid, asked, timeout=None)
    assert [replies[each.metadata.message_id].has_error() for each in asked] == [True, False, False]


def test_a_silent_node_is_awaited_for_the_round_timeout_through_both_relays(tmp_path):
    settings = {"out": tmp_path, "rounds": 2, "attack": "trim+neurotoxin", "round-timeout": 0.01}
    config = RunConfig.of(settings)
    grid = Remote(make_client_app(config), config.clients)
    Experiment(config).run(grid, ClaimedRoster(grid, 1))
    sites = read_records(tmp_path / "audit.jsonl").sites
    absent = [name for name, site in sites.items() for each in site if each.decision == "absent"]
    assert absent == ["client 0"] * 2

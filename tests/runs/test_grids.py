"""Newer Flower pushes messages and pulls the replies, where older calls send_and_receive."""

from flwr.app import Message, RecordDict

from client_app.handlers import make_client_app
from run_config import RunConfig
from server_app.experiment import Experiment
from server_app.roster import ClaimedRoster
from simulation.local import LocalGrid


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


def test_the_round_timeout_reaches_the_nodes_through_both_relays(tmp_path):
    timeouts = set()

    class Watched(LocalGrid):
        def send_and_receive(self, messages, *, timeout=None):
            messages = list(messages)
            timeouts.update((each.metadata.message_type, timeout) for each in messages)
            return super().send_and_receive(messages)

    settings = {"out": tmp_path, "rounds": 2, "attack": "trim+neurotoxin", "round-timeout": 7}
    config = RunConfig.of(settings)
    grid = Watched(make_client_app(config), config.clients)
    Experiment(config).run(grid, ClaimedRoster(grid, 1))
    assert timeouts == {("query", 1), ("train", 7), ("train.learn", 7), ("train.craft", 7)}

import pytest
import torch
from flwr.app import ArrayRecord, ConfigRecord, RecordDict

from attacks.adversary import Adversary
from client_app.client import Client
from run_config import RunConfig
from tests.attacks.test_runs import OWN
from workloads.workload import Workload

(ATTACKER,) = Adversary(RunConfig(attack="sign-flip", malicious=0.1)).members
HONEST = (ATTACKER + 1) % 10


def reply(client, attack="sign-flip", **settings):
    config = RunConfig(model=f"{OWN}:Awkward", attack=attack, malicious=0.1, **settings)
    arrays = ArrayRecord(Workload(config).new_model().state_dict())
    instruction = RecordDict({"arrays": arrays, "config": ConfigRecord({"server-round": 1})})
    return Client(config).train(client, instruction)["arrays"].to_torch_state_dict()


def test_noise_reaches_the_trained_parameters_of_honest_clients_alone():
    plain, noisy = reply(HONEST), reply(HONEST, client_noise=0.5)
    changed = [name for name in plain if not plain[name].equal(noisy[name])]
    assert set(plain) - set(changed) == {
        *("frozen.weight", "frozen.bias"),
        *("norm.running_mean", "norm.running_var", "norm.num_batches_tracked"),
    }
    noise = torch.cat([(noisy[name] - plain[name]).flatten() for name in changed])
    assert noise.std().item() == pytest.approx(0.5, rel=0.15)
    assert reply(ATTACKER)["head.bias"].equal(reply(ATTACKER, client_noise=0.5)["head.bias"])


def test_an_attack_moves_a_tied_weight_under_both_names_and_leaves_buffers_honest():
    honest, attacked = reply(ATTACKER, "none"), reply(ATTACKER)
    assert attacked["second.weight"].equal(attacked["first.weight"])
    assert not attacked["first.weight"].allclose(honest["first.weight"])
    assert attacked["norm.running_var"].equal(honest["norm.running_var"])


def test_an_attack_may_change_its_buffers():
    assert reply(ATTACKER, f"{OWN}:Statistics")["norm.running_mean"].tolist() == [7] * 8

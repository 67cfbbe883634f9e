import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attacks.adversary import Adversary
from run_config import RunConfig, SettingsError
from workloads.partitions import partition
from workloads.unusual_clients import unusual_clients

LABELS = np.arange(20_000) % 10


def class_shares(**settings):
    """[client, class]: how much of each class each client holds."""
    shards = partition(LABELS, RunConfig(**settings))
    return np.array([np.bincount(LABELS[shard], minlength=10) for shard in shards]) / 2000


@given(
    st.sampled_from(["iid", "label-groups", "dirichlet"]), st.integers(10, 200), st.integers(0, 99)
)
def test_each_sample_has_one_owner_and_each_client_a_sample(kind, clients, seed):
    shards = partition(
        LABELS[:200], RunConfig(partition=kind, clients=clients, alpha=0.01, seed=seed)
    )
    assert len(shards) == clients and all(len(shard) for shard in shards)
    assert sorted(np.concatenate(shards)) == list(range(200))


def test_label_groups_give_q_to_the_own_group_and_share_the_rest_evenly():
    expected = np.where(np.eye(10), 0.55, 0.05)
    shares = class_shares(partition="label-groups", q=0.55, clients=20)
    np.testing.assert_allclose(shares[:10] + shares[10:], expected, atol=0.03)


def test_dirichlet_skew_follows_alpha():
    assert class_shares(partition="dirichlet", alpha=1000).max() < 0.14
    assert class_shares(partition="dirichlet", alpha=0.02).max(axis=0).mean() > 0.7


def test_too_few_clients_for_the_label_groups_are_refused():
    with pytest.raises(SettingsError, match="each of the 10 classes"):
        class_shares(partition="label-groups", clients=4)


@pytest.mark.parametrize("clients", [4, 10, 25])
def test_three_classes_for_each_client_and_every_sample_used(clients):
    labels = np.arange(1000) % 10
    shards = partition(labels, RunConfig(partition="three-classes", clients=clients))
    assert [len(set(labels[shard])) for shard in shards] == [3] * clients
    assert sorted(np.concatenate(shards)) == list(range(1000))


@pytest.mark.parametrize("seed", range(5))
def test_the_large_client_and_the_specialist_get_their_shares_and_are_honest(seed):
    labels = np.arange(1000) % 10
    config = RunConfig(
        partition="dirichlet",
        largest_share=0.5,
        specialist_class=3,
        attack="lie",
        malicious=0.8,
        seed=seed,
    )
    shards, parts = partition(labels, config), unusual_clients(config)
    assert len(shards[parts["largest"]]) == 500
    assert (labels[shards[parts["specialist"]]] == 3).sum() == 95
    assert set(parts.values()) == set(range(10)) - Adversary(config).members


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partition": "three-classes", "clients": 3}, "a client for every three"),
        ({"partition": "natural"}, "site-column"),
        ({"largest_share": 0.05}, "between 0.1 and 0.991"),
        ({"specialist_class": 10}, "Classes are 0 to 9"),
    ],
)
def test_impossible_partitions_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        partition(np.arange(1000) % 10, RunConfig(**settings))

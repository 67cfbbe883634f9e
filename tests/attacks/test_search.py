import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from attacks.search import most_harmful
from attacks.untargeted.optimised import Adaptive
from attacks.view import Outcome
from tests.attacks.helpers import view


def searched(harm, trials=14):
    tried = []
    best = most_harmful(lambda each: tried.append(each) or harm(each), ceiling=1000, trials=trials)
    assert len(set(tried)) == len(tried) <= trials
    return best, tried


@given(st.floats(0.005, 999))
def test_a_cliff_is_found_wherever_it_lies(edge):
    best, _ = searched(lambda factor: factor if factor <= edge else None)
    assert edge / 1.02 <= best <= edge


@given(st.floats(0.02, 200))
def test_a_peak_is_found_wherever_it_lies(peak):
    best, _ = searched(lambda factor: min(factor / peak, peak / factor), trials=20)
    assert best == pytest.approx(peak, rel=0.1)


def test_the_search_stops_early_at_a_plateau_the_ceiling_or_the_floor():
    assert searched(lambda factor: min(factor, 3)) == (4, [1, 4, 16, 8])
    assert searched(lambda factor: factor) == (1000, [1, 4, 16, 64, 256, 1000])
    assert searched(lambda factor: None) == (0, [1, 1 / 4, 1 / 16, 1 / 64, 1 / 256])
    assert searched(lambda factor: float("nan"), trials=2) == (0, [1, 1 / 4])


def sent(accepts, visible=((1.0,), (3.0,))):
    def rehearse(updates):
        return Outcome(accepts(updates[:, 0]), updates.mean(dim=0))

    attack = Adaptive(direction="deviation", trials=20)
    told = attack.observe(view(visible, own=[[0.0], [1.0]], rehearse=rehearse))
    return [each["update"].item() for each in told]


def test_adaptive_goes_to_the_edge_of_what_is_accepted():
    assert sent(lambda updates: updates <= 52) == pytest.approx([52, 52], rel=0.01)


def test_adaptive_pushes_back_where_there_is_no_deviation():
    assert sent(lambda updates: updates >= -6, [[2.0]]) == pytest.approx([-6, -6], rel=0.02)


def test_adaptive_keeps_the_colluders_apart_if_copies_are_rejected():
    apart = sent(lambda updates: (updates[0] != updates[1]) & (updates.max() <= 9))
    assert apart == pytest.approx([8, 9], rel=0.01)
    assert sent(lambda updates: torch.tensor([False, False])) == [0, 1]

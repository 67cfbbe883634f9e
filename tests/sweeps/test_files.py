"""What a sweep file means, and what is said about its slips."""

from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedsieve.cli import main
from run_config import SettingsError
from simulation.public import sweep
from tests.sweeps.helpers import ROOT, labels, plan


def test_the_grid_overrides_the_base_and_leaves_out_excluded_cells():
    jobs = plan("""
        [base]
        rounds = 3
        seed = 9
        [grid]
        defense = ["median", "krum"]
        seed = [0, 1, 2]
        [[exclude]]
        defense = "krum"
        seed = [0, 2]
        clients = 10
    """).jobs
    found = [(job.config.defense, job.config.seed, job.config.rounds) for job in jobs]
    assert found == [("median", 0, 3), ("median", 1, 3), ("median", 2, 3), ("krum", 1, 3)]


def test_an_excluded_cell_need_not_be_possible():
    grid = '[grid]\ndefense = ["krum"]\nclients = [3, 10]\n'
    assert labels(grid + "[exclude]\nclients = 3") == ["clients=10"]


@given(st.lists(st.sets(st.integers(2, 9), min_size=1, max_size=3), min_size=3, max_size=3))
def test_each_combination_is_one_run_in_whatever_order_it_is_written(axes):
    def ids(order):
        keys = ("seed", "rounds", "batch-size")
        lines = [f"{key} = {order(list(axis) * 2)}" for key, axis in zip(keys, axes, strict=True)]
        return sorted(job.id for job in plan("[grid]\n" + "\n".join(order(lines))).jobs)

    assert len(ids(sorted)) == prod(map(len, axes))
    assert ids(sorted) == ids(lambda items: sorted(items, reverse=True))


def test_an_option_reaches_only_the_methods_that_have_it():
    jobs = plan("""
        [base]
        defense-options.syngen.iterations = 7
        defense-options.safefl-ml.syngen.iterations = 8
        [grid]
        defense = ["median", "safefl-cl", "safefl-ml"]
        defense-options.trajectory-length = [5, 6]
    """).jobs
    assert [job.config.defense_options for job in jobs] == [
        {},
        {"syngen": {"iterations": 7}, "trajectory_length": 5},
        {"syngen": {"iterations": 7}, "trajectory_length": 6},
        {"syngen": {"iterations": 8}, "trajectory_length": 5},
        {"syngen": {"iterations": 8}, "trajectory_length": 6},
    ]


def test_an_attacks_own_options_follow_it_into_a_hybrid():
    jobs = plan("""
        [grid]
        attack = ["none", "trim", "dba", "trim+dba"]
        attack-options.dba.strength = [2, 3]
    """).jobs
    assert [job.config.attack_options for job in jobs] == [
        *({}, {}, {"strength": 2}, {"strength": 3}),
        *({"dba": {"strength": 2}}, {"dba": {"strength": 3}}),
    ]


def test_linked_settings_are_one_value_of_an_axis():
    assert labels("""
        [grid]
        split = [{partition = "iid"}, {partition = "dirichlet", alpha = [0.1, 1]}]
        defense = ["median", {defense = "oracle", defense-options = "rule=norm-clip,rule.bound=2"}]
    """)[::5] == [
        "partition=iid defense=median",
        "partition=dirichlet alpha=1.0 defense=oracle "
        "defense-options.rule.name=norm-clip defense-options.rule.bound=2",
    ]


@pytest.mark.parametrize(
    "options",
    [
        "[base]\ndefense-options.trusted = [0, 1]\n[grid]",
        "[grid]\ndefense-options.trusted = [[0, 1]]",
        '[grid]\nx = [{defense-options = "trusted=[0,1]"}]',
    ],
)
def test_an_option_may_itself_be_a_list(options):
    (job,) = plan(f'{options}\ndefense = "gan-mean"\ndefense-options.warmup = "trusted"').jobs
    assert list(map(int, job.config.defense_options["trusted"])) == [0, 1]


def test_cells_that_come_to_the_same_run_count_once():
    result = plan("""
        [grid]
        attack = ["none", "scaling"]
        attack-start = [2, 3]
        alpha = [0.1, 0.2]
        defense-options = ["", "clip=2", {clip = 2}]
    """)
    assert [job.config.attack_start for job in result.jobs] == [1, 2, 3]
    assert list(result.notes()) == ["alpha has no effect on any run."]


def test_harmless_slips_give_the_clean_files_runs(tmp_path):
    clean = plan('[base]\nbatch-size = 8\n[grid]\ndefense = ["krum"]\nseed = [1, 2]')
    text = '[Base]\r\nBatch_Size = "8"\r\nengine = "local"\r\nout = "here"\r\n\r\n[GRID]\r\n'
    file = tmp_path / "sweep.toml"
    file.write_bytes(f'{text}Defense = "krum"\r\nseed = [1, 2.0]'.encode("utf-8-sig"))
    folders = [run.folder for run in sweep(file, dry_run=True).runs]
    assert folders == [tmp_path / "here" / "runs" / job.id for job in clean.jobs]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no settings"),
        ("rounds = 3", r"rounds: Put settings under \[base\]"),
        ("[grids]\nseed = [1]", "Did you mean 'grid'"),
        ("[[grid]]\nseed = [1]", r"headed \[grid\]"),
        ("[grid]\nseeds = [1]", r"\[grid\] seeds: .*Did you mean 'seed'"),
        ("[grid]\nseed = []", "seed: The list is empty"),
        ("[grid]\nseed = '0..4'", "seed: .*integer"),
        ("[grid]\nseed = {from = 0, to = 4}", "seed takes a value, not a table"),
        ("[grid]\nseed = [[1, 2]]", "seed: .*integer"),
        ("[grid]\nseed = [1]\nSeed = [2]", "seed: It is there twice"),
        ("[grid]\nseed = [1]\nx = [{seed = 2}]", "seed: Two axes"),
        ("[base]\nseed = [1, 2]", r"\[base\] seed: .*Move the list"),
        ("[grid]\ndefense = ['Krum']", "defense: .*Did you mean 'krum'"),
        ("[grid]\ndefense = [{name = 'krum'}]", "defense takes a value"),
        ("[grid]\nattack = ['trim+dbaa']", "attack: .*Did you mean 'dba'"),
        ("[grid]\ndataset = ['mnits']", "dataset: .*Did you mean 'mnist'"),
        ("[grid]\ndataset = ['gone.csv']", "gone.csv cannot be read"),
        ("[grid]\nmodel = ['gone.py:net']", "model: .*cannot be loaded"),
        ("[grid]\npartition = ['dirichlett']", "partition: .*Did you mean 'dirichlet'"),
        ("[grid]\nout = ['a', 'b']", "out: .*--out"),
        ("[base]\ndevice = 'cuda:1'", "device: .*Ray picks"),
        ("[base]\ndefense-options = 3", "defense-options: Write options as"),
        ("[base]\ndefense-options.tolerant = 3", "tolerant: .*mean 'tolerance'"),
        (
            "[base]\ndefense = 'safefl-cl'\ndefense-options.syngen.iteration = 3",
            "Did you mean 'iterations'",
        ),
        ("[grid]\ndefense-options.clip = [0]", "clip: .*greater"),
        ("[grid]\nexclude = [{seed = 1}]", r"exclude: Give it a \[\[exclude\]\]"),
        ("[base]\nseed = 1\n[exclude]\nseed = 1", "leaves no run"),
        ("[base]\nseed = 1\n[exclude]\ndefence = 'krum'", "defence: .*Did you mean 'defense'"),
        (f"[grid]\nseed = {[*range(999)]}\nrounds = {[*range(1, 999)]}", "997,002 cells"),
    ],
    ids=lambda value: value[:40],
)
def test_a_slip_gets_a_message_that_names_the_key(text, message):
    with pytest.raises(SettingsError, match=message):
        plan(text)


def test_all_faults_are_named_at_once_and_each_once():
    with pytest.raises(SettingsError) as refusal:
        plan("""
            [base]
            clients = 5
            [grid]
            defense = ["median", "krum", "medain"]
            lr = [0.1, -1]
            seed = [0, 1, 2]
            atack = ["trim"]
            defense-options.fractoin = [0.1]
        """)
    faults = [line.split(":")[0].strip() for line in str(refusal.value).splitlines()[1:]]
    assert faults == [
        *("[grid] defense", "[grid] lr", "[grid] atack"),
        *("defense=krum seed=0 (and 2 more)", "defense-options.fractoin"),
    ]


def test_a_dry_run_lists_the_runs_and_writes_nothing(tmp_path, capsys):
    file = tmp_path / "sweep.toml"
    file.write_text('[base]\ndataset = "mnist"\n[grid]\nseed = [4, 5]')
    main(f"sweep {file} --out {tmp_path}/out --dry-run --device cuda --data-dir gone".split())
    *runs, total = capsys.readouterr().out.splitlines()
    assert [line.split()[1] for line in runs] == ["seed=4", "seed=5"]
    assert total == "2 runs: 0 finished, 2 to do"
    assert list(tmp_path.iterdir()) == [file]


def test_a_mapping_may_hold_ranges_arrays_and_paths(tmp_path):
    grid = {"seed": range(2), "lr": np.array([0.25, 0.5])}
    runs = sweep({"base": {"data_dir": tmp_path}, "grid": grid}, dry_run=True).runs
    found = [(run.settings["seed"], run.settings["lr"]) for run in runs]
    assert found == [(0, 0.25), (0, 0.5), (1, 0.25), (1, 0.5)]
    assert runs[0].settings["data-dir"] == str(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"cpus_per_run": 0}, "cpus-per-run"),
        ({"gpus_per_run": 1}, "--device cuda"),
        ({"gpus_per_run": 1.5, "device": "cuda"}, "gpus-per-run"),
        ({"device": "tpu"}, "--device"),
        ({}, "--out"),
    ],
)
def test_impossible_flags_are_refused(flags, message):
    with pytest.raises(SettingsError, match=message):
        sweep({"grid": {"seed": [0]}}, **flags)


def test_the_base_can_start_from_a_runs_file(tmp_path):
    (tmp_path / "run.toml").write_text(
        'rounds = 3\nlr = 0.5\nout = "mine"\ndefense = "flame"\n[defense-options]\nrule = "median"'
    )
    planned = plan('[base]\nconfig = "run.toml"\nlr = 0.2\n[grid]\nseed = [0, 1]', tmp_path)
    config = planned.jobs[1].config
    assert (config.rounds, config.lr, config.seed, planned.out) == (3, 0.2, 1, None)
    assert config.defense_options == {"rule": "median"}


def test_an_override_for_no_client_is_refused_in_the_plan(tmp_path):
    (tmp_path / "overrides.toml").write_text('7 = "exclude"')
    with pytest.raises(SettingsError, match=r"clients=5: overrides names \[7\]"):
        plan('[base]\noverrides = "overrides.toml"\n[grid]\nclients = [5, 10]', tmp_path)


def test_a_label_has_paths_from_the_files_folder():
    own = "own-methods/my_defense.py:NearMedian"
    jobs = plan(f'[grid]\ndefense = ["median", "{own}"]', ROOT / "examples").jobs
    assert [job.label for job in jobs] == ["defense=median", f"defense={own}"]

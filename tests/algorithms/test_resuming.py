from dataclasses import replace

import numpy as np
import pytest

from paretoboard.algorithms.common import training_state
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.episode_buffer import EliteEpisodeBuffer
from paretoboard.algorithms.common.replay import NStepReplayBuffer, SequenceReplayBuffer
from paretoboard.algorithms.common.training_state import (
    LearnerState,
    ResumePoint,
    StateSaver,
    count_bytes,
    deserialize_state,
    serialize_state,
)
from paretoboard.algorithms.common.weight_schedule import compute_allocation
from paretoboard.policies.checkpoints import dump_agent
from paretoboard.training.trainer import Trainer
from tests.algorithms.interrupting import (
    get_saved_state,
    requeue,
    run_from,
    train_more,
    train_until_cancelled,
    train_until_killed,
)
from tests.toys import (
    Bandit,
    ContinuousBandit,
    Corridor,
    evaluate_under_weights,
    make_catalogue_task,
    make_rollout,
    make_toy_task,
    train_on_task,
)

SMALL = {"hidden_layers": [16]}
WORLD_MODEL = SMALL | {"updates_per_step": 0.02, "sequences": 4}
ONE_WEIGHT = [[0.6, 0.4]]
LEARNERS = [
    ("conditioned-ppo", SMALL, None),
    ("conditioned-dqn", SMALL | {"prioritised": True}, None),
    ("pcn", SMALL | {"batch_size": 16}, None),
    ("dreamer", WORLD_MODEL, None),
    ("muzero", WORLD_MODEL | {"simulations": 2}, None),
    ("reinforce", SMALL | {"utility": "min(a, b)"}, None),
    ("a2c", SMALL | {"target": "learned-q"}, ONE_WEIGHT),
    ("dyna-q", {}, ONE_WEIGHT),
]
THREE_WEIGHTS = [[1, 0], [0.5, 0.5], [0, 1]]


def make_task(env_class=Corridor, **arguments):
    return replace(make_toy_task(env_class, **arguments), evaluation_steps=100)


def get_steps_by_weight(trainer):
    return [record["steps"] for record in get_saved_state(trainer)["baseline"]["records"]]


def copy_state(source, target, max_bytes=2**20):
    state = deserialize_state(serialize_state(source.get_state(max_bytes)))
    target.set_state(state)
    return state


@pytest.mark.parametrize(("algorithm", "settings", "weights"), LEARNERS, ids=[row[0] for row in LEARNERS])
@pytest.mark.slow
def test_every_component_is_restored_and_saving_changes_no_result(algorithm, settings, weights, monkeypatch):
    config = TrainingConfig(make_task(), algorithm, settings, max_steps=400, weights=weights)
    agents = []
    for is_due in (False, True):
        trainer = Trainer(config)
        trainer.context.state.saver.is_due = lambda is_due=is_due: is_due
        trainer.run()
        agents.append(dump_agent(trainer.state.latest_checkpoint.agent))
    assert agents[0] == agents[1]

    restored, track = {}, LearnerState.track

    def track_and_record(state, **components):
        track(state, **components)
        restored.update({name: serialize_state(component.get_state(2**24)) for name, component in components.items()})

    killed = train_until_killed(config, 150)
    saved = get_saved_state(killed)["learner"]
    monkeypatch.setattr(LearnerState, "track", track_and_record)
    resumed = requeue(killed)
    assert restored == {name: serialize_state(state) for name, state in saved.items()}
    assert 380 <= resumed.steps <= 400
    assert resumed.archive.front


@pytest.mark.slow
def test_a3c_continues_with_its_optimizer_state():
    def count_updates(trainer):
        return get_saved_state(trainer)["baseline"]["records"][0]["learner"]["optimizer"]["step"]

    trainer = train_on_task(make_task(), "a3c", 1_000, weights=ONE_WEIGHT, processes=1, **SMALL)
    assert count_updates(train_more(trainer, 100)) > count_updates(trainer) > 20


@pytest.mark.parametrize(("algorithm", "settings", "weights"), LEARNERS, ids=[row[0] for row in LEARNERS])
@pytest.mark.slow
def test_a_run_without_a_training_state_continues_from_its_checkpoint(algorithm, settings, weights):
    trainer = train_on_task(make_task(), algorithm, 300, weights=weights, **settings)
    before = trainer.state.latest_checkpoint.agent.arrays
    after = run_from(trainer, ResumePoint(300, 1.0, 300, 1.0), max_steps=40).state.latest_checkpoint.agent.arrays
    if "features.count" in before:
        assert after["features.count"] > 60  # a new network would have seen at most 40
    else:
        assert after["values"].max() == pytest.approx(before["values"].max(), rel=0.05)


@pytest.mark.slow
def test_the_mountain_car_reaches_the_flag_after_an_early_kill():
    """Only the count bonus finds the flag, and that ends at 40% progress."""
    task = replace(make_catalogue_task("mo-mountaincar-timemove-v0"), evaluation_steps=6_000)
    trainer = requeue(train_until_killed(TrainingConfig(task, "conditioned-ppo", max_steps=100_000), 5_000))
    assert min(entry.episode_length for entry in trainer.archive.front) < 200


def test_a_run_that_is_cancelled_before_its_warmup_estimates_its_objective_scales_later():
    task = make_task(Bandit, mean_rewards=[(300, 0), (0, 300)])
    cancelled = train_until_cancelled(TrainingConfig(task, "conditioned-ppo", SMALL, max_steps=1_000), 0)
    assert train_more(cancelled, 200).state.latest_checkpoint.agent.arrays["scale"].tolist() == pytest.approx(
        [300, 300]
    )


@pytest.mark.slow
def test_a_small_continuation_learns_its_focus():
    """At its true progress of 99%, the learning rate would be too small to move the action by 0.05."""
    trainer = train_on_task(make_task(ContinuousBandit), "conditioned-ppo", 1_500, **SMALL)
    state, focus = get_saved_state(trainer), [0.62, 0.38]
    after_long_run = ResumePoint(10**6, 100.0, 10**6, 100.0, state)
    error_before = abs(evaluate_under_weights(trainer, focus)[0] - 0.62 / 0.38)
    focused = run_from(trainer, after_long_run, max_steps=8_000, focus=focus)
    assert abs(evaluate_under_weights(focused, focus)[0] - 0.62 / 0.38) < error_before - 0.15


def test_allocations_equalise_the_totals():
    assert compute_allocation([0, 0, 0], 90) == 30
    assert compute_allocation([10, 0], 50) == 20
    assert compute_allocation([0, 100, 0], 50) == 25
    assert compute_allocation([100, 0], 50) == 0


@pytest.mark.parametrize("weighting", [{}, {"weighting": "linear-support", "trainings": 3}], ids=["listed", "adaptive"])
def test_a_killed_baseline_completes_the_allocation_of_its_interrupted_weight(weighting):
    weights = None if weighting else THREE_WEIGHTS
    config = TrainingConfig(make_task(), "q-learning", weighting, max_steps=3_000, weights=weights)
    killed = train_until_killed(config, 1_500)
    assert get_steps_by_weight(killed)[:2] == [1_000, 500]
    assert get_steps_by_weight(requeue(killed)) == [1_000, 1_000, 1_000]


def test_a_baseline_without_a_training_state_completes_the_allocation_too():
    killed = train_until_killed(
        TrainingConfig(make_task(), "q-learning", max_steps=3_000, weights=THREE_WEIGHTS), 1_500
    )
    assert get_steps_by_weight(run_from(killed, ResumePoint(1_500), max_steps=1_500)) == [1_000, 1_000, 1_000]


def test_continuing_a_baseline_equalises_its_weights():
    cancelled = train_until_cancelled(
        TrainingConfig(make_task(), "q-learning", max_steps=3_000, weights=THREE_WEIGHTS), 1_200
    )
    continued = train_more(cancelled, 600)
    assert get_steps_by_weight(continued) == [1_000, 400, 400]
    assert get_steps_by_weight(train_more(continued, 1_800)) == [1_200, 1_200, 1_200]


def test_saved_buffers_stay_within_max_bytes():
    experience = make_rollout(range(1_000), [(index, -index) for index in range(1_000)], [False, True] * 500)
    buffers = [
        (NStepReplayBuffer(1_000, 1, 2, 0.9, 2), NStepReplayBuffer(1_000, 1, 2, 0.9, 2)),
        (SequenceReplayBuffer(1_000, experience), SequenceReplayBuffer(1_000, experience)),
        (EliteEpisodeBuffer(1, 0.9, 500), EliteEpisodeBuffer(1, 0.9, 500)),
    ]
    for source, target in buffers:
        source.add(experience)
        assert 4_000 < count_bytes(copy_state(source, target, max_bytes=5_000)) < 6_000


def test_restored_sequences_follow_their_episodes():
    experience = make_rollout(range(6), [(0, 0)] * 6, [False, False, True] * 2)
    two_copies = type(experience)(*(np.concatenate([field, field], axis=1) for field in experience))
    two_copies.observations[:, 1] += 100
    source, target = SequenceReplayBuffer(100, two_copies), SequenceReplayBuffer(100, experience)
    source.add(two_copies)
    copy_state(source, target)
    drawn = target.sample_sequences(200, 5, np.random.default_rng(0))
    sequences = {tuple(drawn.observations[mask, index, 0]) for index, mask in enumerate(drawn.valid_mask.T)}
    episode_ends = (3, 6, 103, 106)
    assert sequences == {tuple(range(end - length, end)) for end in episode_ends for length in (1, 2, 3)}


def test_saves_are_spaced_by_their_cost(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(training_state.time, "monotonic", lambda: clock[0])
    saver = StateSaver()
    saver.save(dict)
    saver.mark_stored(write_seconds=1.0)
    clock[0] = 50
    assert not saver.is_due()
    clock[0] = 100
    assert saver.is_due()


@pytest.mark.slow
def test_a_learner_state_too_large_for_the_database_is_omitted(monkeypatch):
    monkeypatch.setattr(training_state, "MAX_STATE_BYTES", 100)
    trainer = train_on_task(make_task(), "pcn", 100, **SMALL)
    assert get_saved_state(trainer)["learner"] == {}
    assert train_more(trainer, 100).state.latest_checkpoint.agent.arrays["features.count"] > 150

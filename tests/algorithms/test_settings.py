"""The effect of single PPO and DQN settings, and compatibility with the settings that release 0.2.0 stored."""

import numpy as np
import pytest

from paretoboard.algorithms import dqn, ppo
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.common.episode_buffer import EliteEpisodeBuffer
from paretoboard.algorithms.common.rollouts import RolloutCollector
from paretoboard.algorithms.registry import find_algorithm
from paretoboard.algorithms.settings import DQNSettings, PPOSettings
from paretoboard.policies.checkpoints import dump_agent
from paretoboard.services.run_requests import CloneRequest
from paretoboard.storage.models import Run
from tests.toys import ContinuousBandit, Corridor, EndlessChoice, ScriptedRewards, make_toy_task


def run_learner(learn, task, settings, max_steps):
    """Returns the final agent. Without a `Trainer`, no snapshot is evaluated."""
    context = LearnerContext(TrainingConfig(task, max_steps=max_steps), np.random.default_rng(0))
    return list(learn(context, settings))[-1].agent


def train_ppo(task, max_steps=200, **settings):
    settings = PPOSettings(hidden_layers=[4], epochs=1, imitation_updates=1, **settings)
    return run_learner(ppo.learn, task, settings, max_steps)


def train_dqn(task, max_steps, **settings):
    return run_learner(dqn.learn, task, DQNSettings(hidden_layers=[4], replay_ratio=1, **settings), max_steps)


def record_calls(monkeypatch, owner, method_name):
    """Returns a list that receives (instance, result) for each call of the method."""
    calls = []
    method = getattr(owner, method_name)

    def record_call(instance, *args):
        result = method(instance, *args)
        calls.append((instance, result))
        return result

    monkeypatch.setattr(owner, method_name, record_call)
    return calls


@pytest.mark.parametrize(("count_bonus_until", "expected_rollout_count"), [(0, 0), (0.5, 1), (0.9, 2)])
def test_the_count_bonus_stops_at_count_bonus_until(monkeypatch, count_bonus_until, expected_rollout_count):
    """After 40 warm-up steps, rollouts of 128 steps end at progress 0.42, 0.74 and 1."""
    calls = record_calls(monkeypatch, ppo.CountBonus, "compute_advantages")
    task = make_toy_task(ScriptedRewards, rewards=[(0, 0)] * 3)
    train_ppo(task, 400, count_bonus_until=count_bonus_until, rollout_growth=1)
    assert len(calls) == expected_rollout_count


@pytest.mark.parametrize("train", [train_ppo, train_dqn])
@pytest.mark.parametrize(("episode_cutoff", "min_length", "max_length"), [(0, 80, 80), (0.005, 39, 62), (0.03, 26, 41)])
def test_episode_cutoff_truncates_training_episodes(monkeypatch, train, episode_cutoff, min_length, max_length):
    """0.9^51 < 0.005 and 0.9^34 < 0.03; limits are sampled from 0.775 to 1.2 times that. The time limit is 80."""
    calls = record_calls(monkeypatch, RolloutCollector, "collect")
    train(make_toy_task(EndlessChoice, gamma=0.9, limit=80), 400, episode_cutoff=episode_cutoff)
    lengths = np.concatenate([rollout.steps[rollout.done] + 1 for _, rollout in calls if rollout is not None])
    assert min_length <= lengths.min() <= max_length
    assert ((lengths <= max_length) | (lengths == 80)).all()


@pytest.mark.parametrize("imitation_episodes", [4, 16])
def test_imitation_episodes_bounds_the_elite_buffer(monkeypatch, imitation_episodes):
    """Nearly all 200 returns are distinct and non-dominated. Subsampling frees up to a quarter of the capacity."""
    calls = record_calls(monkeypatch, EliteEpisodeBuffer, "sample_steps")
    train_ppo(make_toy_task(ContinuousBandit), imitation_episodes=imitation_episodes)
    buffer, _ = calls[-1]
    assert 0.75 * imitation_episodes <= len(buffer.episodes) <= imitation_episodes


@pytest.mark.parametrize(("env_class", "equivalent_imitation"), [(ContinuousBandit, 0.02), (Corridor, 0.01)])
def test_continuous_imitation_scale_multiplies_imitation_for_continuous_actions_only(env_class, equivalent_imitation):
    def train_checkpoint(imitation, scale):
        return dump_agent(train_ppo(make_toy_task(env_class), imitation=imitation, continuous_imitation_scale=scale))

    scaled_checkpoint = train_checkpoint(imitation=0.01, scale=2)
    matches = [imitation for imitation in (0.01, 0.02) if train_checkpoint(imitation, scale=1) == scaled_checkpoint]
    assert matches == [equivalent_imitation]


# `Run.settings` as release 0.2.0 stored it for a request without settings.
RELEASED_NETWORK = {"hidden_layers": [128, 128], "environments": None, "device": "cpu", "batch_size": 256}
RELEASED_WEIGHTING = {"weighting": "each-alone", "trainings": None}
RELEASED_PPO = RELEASED_NETWORK | {
    "learning_rate": 0.002,
    "entropy": 0.1,
    "epochs": None,
    "clip": 0.2,
    "gae_lambda": 0.95,
    "imitation": 0.5,
}
RELEASED_DQN = RELEASED_NETWORK | {
    "learning_rate": 0.003,
    "replay_ratio": 6.0,
    "replay_size": 100_000,
    "target_rate": 0.1,
    "double": False,
    "prioritised": False,
    "noisy": False,
}
RELEASED_SETTINGS = {
    "ppo": RELEASED_PPO | RELEASED_WEIGHTING,
    "conditioned-ppo": RELEASED_PPO,
    "dqn": RELEASED_DQN
    | RELEASED_WEIGHTING
    | {"action_gap": 0.0, "huber": 1.0, "dueling": False, "n_step": 1, "distributional": False},
    "conditioned-dqn": RELEASED_DQN | {"action_gap": 0.7, "huber": 0.1, "dueling": True, "n_step": 3},
}


@pytest.mark.parametrize("algorithm", RELEASED_SETTINGS)
def test_a_clone_of_a_released_run_keeps_its_stored_settings(algorithm):
    stored_settings = RELEASED_SETTINGS[algorithm]
    run = Run(
        name="Released run",
        environment="deep-sea-treasure-v0",
        environment_args={},
        requested_algorithm=algorithm,
        algorithm=algorithm,
        settings=stored_settings,
        seed=0,
        max_steps=1_000,
    )
    request = CloneRequest().apply_to(run)
    assert (request.algorithm, request.settings) == (algorithm, stored_settings)
    settings = find_algorithm(request.algorithm).parse_settings(request.settings)
    assert settings.model_dump().items() >= stored_settings.items()

"""The schedules and exploration settings of PPO and DQN, and the detection of the reward regime."""

import numpy as np
import pytest

from paretoboard.algorithms.common import schedules
from paretoboard.algorithms.common.config import TrainingConfig
from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.common.reward_statistics import RewardStatistics
from paretoboard.algorithms.common.rollouts import RolloutCollector
from paretoboard.algorithms.settings import DQNSettings, PPOSettings, SinglePPOSettings
from paretoboard.policies.checkpoints import dump_agent
from tests.toys import make_catalogue_task, train_on_task


@pytest.mark.parametrize(
    ("settings", "expected"),
    [(PPOSettings(), [1.5, 0.15, 0.975, -2, 4]), (SinglePPOSettings(), [0.3025, 0, 0.9, np.inf, 1])],
)
def test_ppo_schedules_follow_the_settings(settings, expected):
    assert [
        schedules.compute_entropy_scale(settings, 0.45, False),
        schedules.compute_correlated_noise_fraction(settings, 0.5, False),
        schedules.compute_training_gamma(settings, 0.9, 0, False),
        schedules.compute_max_log_std(settings, 1),
        schedules.compute_rollout_growth(settings, 1),
    ] == pytest.approx(expected)


def test_dqn_settings_override_the_regime_defaults():
    config = schedules.resolve_exploration(DQNSettings(min_epsilon=0, epsilon_decay=2), is_dense=True)
    assert (config.compute_epsilon(0.25), config.compute_epsilon(1), config.reward_scale) == (0.5, 0, 30)


@pytest.mark.parametrize("noise_std", [0, 1e-6, 0.3])
@pytest.mark.parametrize(("environment", "is_dense"), [("deep-sea-treasure-v0", False), ("water-reservoir-v0", True)])
def test_reward_noise_does_not_change_the_regime(environment, is_dense, noise_std):
    task, rng = make_catalogue_task(environment), np.random.default_rng(0)
    collector = RolloutCollector(LearnerContext(TrainingConfig(task, max_steps=600), rng), 4, lambda n: np.ones((n, 1)))
    rollout = collector.collect(150, lambda *_: task.actions.sample_raw_actions(4, rng))
    rollout = rollout._replace(rewards=rng.normal(rollout.rewards, noise_std))
    detected, overridden = RewardStatistics(), RewardStatistics("sparse" if is_dense else "dense")
    detected.update(rollout)
    overridden.update(rollout)
    assert (detected.is_dense, overridden.is_dense) == (is_dense, not is_dense)


SHARED_OVERRIDES = {
    "reward_regime": "dense",
    "correlated_noise": 0,
    "learning_rate_decay": 0,
    "max_gradient_norm": 1e-3,
}
OVERRIDES = {
    "conditioned-ppo": SHARED_OVERRIDES | {"polyak_rate": 1, "imitation_updates": 1, "max_training_gamma": 0.5},
    "conditioned-dqn": SHARED_OVERRIDES | {"stratified_replay": False, "vector_loss_coefficient": 0, "reward_scale": 5},
}


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", OVERRIDES)
def test_settings_change_the_trained_network_and_the_regime_is_reported(algorithm):
    def train_with_settings(**settings):
        return train_on_task(make_catalogue_task("deep-sea-treasure-v0"), algorithm, 400, hidden_layers=[8], **settings)

    default = train_with_settings()
    assert "Rewards were classified as sparse (reward_regime=auto)." in default.notes
    for name, value in OVERRIDES[algorithm].items():
        assert dump_agent(train_with_settings(**{name: value}).state.latest_checkpoint.agent) != dump_agent(
            default.state.latest_checkpoint.agent
        ), name

"""Simulators that modify their actions, reuse their arrays, or give observations of an unusual range."""

import multiprocessing
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces

from paretoboard.algorithms import a3c
from paretoboard.algorithms.common.replay import hash_rows
from paretoboard.config import Config
from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.spaces import ActionCodec, ObservationCodec, describe_space
from paretoboard.environments.task import Task
from paretoboard.policies.checkpoints import dump_agent, load_agent
from paretoboard.policies.networks import CLIP_STD_COUNT
from paretoboard.policies.neural import QAgent, VectorQ
from paretoboard.policies.onnx_graph import export_onnx
from paretoboard.serialization import pack_arrays, unpack_arrays
from paretoboard.services.rollouts import play_episode
from tests.toys import Corridor, Toy, dump_entry, get_front_values, load_entry_as_policy, make_toy_task, train_on_task

pytestmark = pytest.mark.slow

SMALL_NETWORK = {"hidden_layers": [32]}
UNIX_TIME = 1_700_000_000
CORRIDOR_FRONT = [[1, -1], [5, -2], [6, -3], [12, -4]]


class InPlaceAction(Toy):
    action_space = spaces.MultiDiscrete([3])

    def apply_action(self, action):
        action -= 1
        return (action[0], -action[0]), True


class ReusedArrays(Corridor):
    observation_space = spaces.Box(0, 3, (1,), np.float32)

    def __init__(self):
        self.observation, self.reward = np.zeros(1, dtype=np.float32), np.zeros(2)

    def get_observation(self):
        self.observation[0] = self.position
        return self.observation

    def step(self, action):
        observation, self.reward[:], *flags_and_info = super().step(action)
        return observation, self.reward, *flags_and_info


class IntegerClock(Corridor):
    observation_space = spaces.Box(0, 2**62, (1,), np.int64)

    def get_observation(self):
        return np.array([UNIX_TIME + self.position], dtype=self.observation_space.dtype)


class FloatClock(IntegerClock):
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)


class NarrowClock(IntegerClock):
    observation_space = spaces.Box(UNIX_TIME, UNIX_TIME + 3, (1,), np.int64)


class OrdinaryFloat64(FloatClock):
    def get_observation(self):
        return np.array([0.1 * self.position])


class LateRange(Toy):
    """The observation is near 0 during the warm-up, and 100 or 200 afterwards. That cue selects the rewarded action."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    step_count = 0

    def get_observation(self):
        if self.time == 0:
            self.cue = int(self.np_random.integers(2))
        is_warmup = LateRange.step_count < 700
        return np.array([self.np_random.normal(0 if is_warmup else 100 * (1 + self.cue))], dtype=np.float32)

    def apply_action(self, action):
        LateRange.step_count += 1
        return (action == self.cue, action != self.cue), True


def make_quick_task(env_class):
    return replace(make_toy_task(env_class), evaluation_steps=100)


def test_every_discrete_action_is_a_new_object():
    actions = ActionCodec(describe_space(spaces.MultiDiscrete([3])))
    first, second = actions.decode(np.array([2, 2]))
    first -= 1
    actions.discrete_actions[2][0] = 9
    assert (second.tolist(), np.array(actions.discrete_actions).tolist()) == ([2], [[0], [1], [2]])


@pytest.mark.parametrize(
    ("algorithm", "settings"), [("pareto-planner", {}), ("q-learning", {}), ("ppo", SMALL_NETWORK)]
)
def test_step_may_modify_its_action(algorithm, settings):
    task = make_quick_task(InPlaceAction)
    trainer = train_on_task(task, algorithm, 2_000, **settings)
    assert get_front_values(trainer)[[0, -1]].tolist() == [[-1, 1], [1, -1]]
    entry = max(trainer.archive.front, key=lambda entry: entry.evaluation.value[0])
    playback = play_episode(task, dump_agent(entry.checkpoint.agent), {0: entry.conditioning.tolist()}, seed=0)
    assert np.array(playback.actions).tolist() == [[2]]


@pytest.mark.parametrize(("algorithm", "weights"), [("pareto-planner", None), ("dyna-q", [[0.6, 0.4]])])
def test_step_may_reuse_its_arrays(algorithm, weights):
    task = make_quick_task(ReusedArrays)
    entry = max(
        train_on_task(task, algorithm, 1_000, weights=weights).archive.front,
        key=lambda entry: entry.evaluation.value[0],
    )
    playback = play_episode(task, dump_agent(entry.checkpoint.agent), {0: entry.conditioning.tolist()}, seed=0)
    assert playback.first_observation == [0]
    assert playback.rewards.tolist() == [[0, -1], [0, -1], [0, -1], [12, -1]]


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Discrete(1_000), np.float32),
        (spaces.Box(-np.inf, np.inf, (2,), np.float32), np.float32),
        (spaces.Box(-10, 10, (2,), np.float64), np.float32),
        (spaces.Box(0, 255, (32, 32, 3), np.uint8), np.float32),
        (spaces.Discrete(2**24 + 2), np.float64),
        (spaces.Box(52.5, 52.6, (1,), np.float64), np.float64),
        (spaces.Dict({"flag": spaces.Discrete(2), "time": FloatClock.observation_space}), np.float64),
    ],
)
def test_observations_are_float64_only_where_float32_could_merge_them(space, expected):
    assert ObservationCodec(describe_space(space)).dtype == expected


def test_replay_distinguishes_large_observations():
    assert len(set(hash_rows(UNIX_TIME + np.arange(4.0)[:, None], np.zeros(4, dtype=int)))) == 4


@pytest.mark.parametrize("env_class", [IntegerClock, FloatClock])
def test_tabular_agents_distinguish_large_observations(env_class):
    trainer = train_on_task(make_quick_task(env_class), "auto", 2_000)
    assert get_front_values(trainer).tolist() == CORRIDOR_FRONT
    policy = load_entry_as_policy(next(entry for entry in trainer.archive.front if entry.evaluation.value[0] == 6))
    assert [policy([UNIX_TIME + offset]) for offset in range(3)] == [1, 1, 0]
    assert get_front_values(
        train_on_task(make_quick_task(env_class), "q-learning", 1_000, weights=[[0.25, 0.75]])
    ).tolist() == [[12, -4]]


class StopAtTwo:
    """Only terminating at the third observation rewards the first objective, so observations must be distinct."""

    TERMINAL_REWARDS = (0, 0, 9, 0)


@pytest.mark.parametrize(
    ("env_class", "algorithm", "input_dtype"),
    [(FloatClock, "dqn", np.float64), (NarrowClock, "dqn", np.float64), (OrdinaryFloat64, "dqn", np.float32)],
)
def test_networks_and_their_onnx_graphs_distinguish_large_observations(env_class, algorithm, input_dtype):
    env_class = type(f"StopAtTwo{env_class.__name__}", (StopAtTwo, env_class), {})
    (entry,) = train_on_task(
        make_quick_task(env_class), algorithm, 4_000, weights=[[1, 0]], **SMALL_NETWORK
    ).archive.front
    assert entry.evaluation.value.tolist() == [9, -3]
    env = env_class()
    rows = np.array([env.reset()[0], env.step(1)[0], env.step(1)[0]])
    assert [load_entry_as_policy(entry)(row.tolist()) for row in rows] == [1, 1, 0]
    session = onnxruntime.InferenceSession(export_onnx(dump_entry(entry)))
    assert session.run(None, {"observation": rows.astype(input_dtype)})[0].tolist() == [1, 1, 0]


def test_a_checkpoint_without_an_observation_dtype_reads_float32():
    description = describe_space(NarrowClock.observation_space)
    model = VectorQ(ObservationCodec(description, np.float32), ActionCodec(describe_space(spaces.Discrete(9))), 1, [8])
    rows = UNIX_TIME + np.arange(4.0)[:, None]
    model.features.update_statistics(torch.tensor(rows).float())
    header, arrays = unpack_arrays(dump_agent(QAgent.from_model(model)))
    del header["observation_dtype"]
    inputs = np.ones((4, 1)), np.zeros(4, dtype=int)
    expected = model.select_greedy_actions(torch.tensor(rows).float(), torch.ones(4, 1), torch.zeros(4))
    assert load_agent(pack_arrays(header, arrays)).compute_raw_actions(rows, *inputs).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("conditioned-dqn", {"batch_size": 64}), ("pcn", {}), ("a3c", {"processes": 1})],
    ids=str,
)
def test_observations_outside_the_warmup_range_are_not_clipped(algorithm, settings):
    LateRange.step_count = 0
    weights = [[1, 0]] if algorithm == "a3c" else None
    trainer = train_on_task(make_quick_task(LateRange), algorithm, 6_000, weights=weights, **SMALL_NETWORK, **settings)
    agent, rows = trainer.state.latest_checkpoint.agent, np.array([[100.0], [200.0]])
    assert agent.model.features(torch.tensor(rows)).abs().max() < CLIP_STD_COUNT
    if algorithm != "pcn":  # it keeps one episode for each return, and so cannot learn a random cue
        assert agent.compute_raw_actions(rows, np.array([[1.0, 0], [1, 0]]), np.zeros(2, dtype=int)).tolist() == [0, 1]


def test_updating_observation_statistics_preserves_a_networks_outputs():
    torch.manual_seed(0)
    space = spaces.Tuple([spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(3)])
    model = VectorQ(ObservationCodec(describe_space(space)), ActionCodec(describe_space(spaces.Discrete(2))), 2, [64])
    rows, weights = torch.cat([torch.randn(50, 2), torch.randint(3, (50, 1))], dim=1), torch.rand(50, 2)
    model.features.update_statistics(rows)
    expected = model(model.features(rows), weights)
    model.features.update_statistics_preserving_outputs(2 * rows + 3, model.q)
    assert model.features.mean.min() > 1
    assert torch.allclose(model(model.features(rows), weights), expected, atol=1e-5)


PLUGIN = """
import paretoboard
from tests.toys import DictCorridor

paretoboard.register("spawned-corridor-v0", DictCorridor, objectives=["a", "b"])
"""


def test_spawned_a3c_workers_load_plugins_and_share_the_network(tmp_path, monkeypatch):
    plugin = tmp_path / "spawned_corridor.py"
    plugin.write_text(PLUGIN)
    monkeypatch.setattr("paretoboard.environments.plugins._config", Config(plugins=str(plugin)))
    monkeypatch.setattr(a3c, "_multiprocessing", multiprocessing.get_context("spawn"))
    monkeypatch.setattr("paretoboard.environments.plugins.registered", {})
    get_catalogue.__wrapped__()  # loads the plugin here, without changing the cached catalogue
    task = Task("spawned-corridor-v0", 1.0, {}, ["a", "b"], evaluation_steps=100)
    trainer = train_on_task(task, "a3c", 3_000, weights=[[0.6, 0.4]], processes=1, **SMALL_NETWORK)
    assert get_front_values(trainer).tolist() == [[12, -4]]
    assert trainer.state.latest_checkpoint.agent.arrays["features.count"] > 2_900

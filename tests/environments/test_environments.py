import math
from dataclasses import replace

import mo_gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.probing import probe_with_fixed_actions
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.spaces import ActionCodec, ObservationCodec, describe_space, to_json
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import AutoResetVectorEnv
from paretoboard.errors import InputError


@pytest.mark.slow
@pytest.mark.parametrize("spec", get_catalogue().values(), ids=lambda spec: spec.id)
def test_the_catalogue_matches_each_environments_spaces(spec):
    if spec.install_command:
        pytest.skip(f"needs {spec.install_command}")
    arguments = spec.resolve_arguments({})
    task, rng = Task(spec.id, spec.gamma, arguments), np.random.default_rng(0)
    step = AutoResetVectorEnv(task, 1, rng).step(task.actions.sample_raw_actions(1, rng))
    assert step.rewards.shape == (1, spec.count_objectives(arguments))
    assert len(spec.reference) == len(spec.objectives) == len(set(spec.objectives))


def run_fixed_actions(env, task, seed):
    """The observations and rewards of 300 steps."""
    rng, rows = np.random.default_rng(0), []
    with seed_global_rngs(seed):
        rows.append(task.observations.flatten(env.reset(seed=seed)[0]).tolist())
        for action in task.actions.decode(task.actions.sample_raw_actions(300, rng)):
            observation, reward, terminated, truncated, _ = env.step(action)
            rows.append([*task.observations.flatten(observation), *reward])
            if terminated or truncated:
                env.reset()
    return rows


@pytest.mark.slow
@pytest.mark.parametrize("spec", get_catalogue().values(), ids=lambda spec: spec.id)
def test_the_catalogue_declares_determinism_and_independence_correctly(spec):
    if spec.install_command or spec.extra == "highway":
        pytest.skip(f"needs {spec.install_command}" if spec.install_command else "too slow to probe")
    task = replace(
        spec.make_task(spec.resolve_arguments({})),
        verified=False,
        evaluation_steps=100 if "rgb" in spec.id else 1_000,
    )
    probe_with_fixed_actions(task, lambda: True, max_seconds=math.inf)
    # Minecart draws an episode's first frame before it resets the cart. Its dynamics are those of minecart-v0.
    assert task.dependence.describe() == [] or (task.observations.channels and task.dependence.carries_state)
    if spec.deterministic:
        flags = [name for name, argument in spec.arguments.items() if isinstance(argument.default, bool)]
        for arguments in [{}, *({name: not spec.arguments[name].default} for name in flags)]:
            task = spec.make_task(spec.resolve_arguments(arguments))
            first, *others = (run_fixed_actions(task.make_env(), task, seed) for seed in range(4))
            assert others == [first] * 3


@pytest.mark.parametrize(("gamma", "expected"), [(0.99, -100), (0.9, -100), (1, -230.94)])
def test_the_reference_point_stays_below_the_slowest_policy_at_any_gamma(gamma, expected):
    spec = get_catalogue()["mo-mountaincar-v0"]
    reference_point = spec.get_reference_point(spec.make_task({}, gamma))
    assert reference_point == pytest.approx([expected] * 3, abs=0.01)
    assert reference_point[0] < -sum(gamma**step for step in range(200))


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setattr("paretoboard.environments.specs.find_spec", lambda module: None)
    assert get_catalogue()["mo-hopper-v5"].install_command == "pip install 'gymnasium[mujoco]'"


NESTED = spaces.Dict(
    {"a": spaces.Discrete(3, start=1), "b": spaces.Tuple([spaces.Box(0, 1, (2, 2)), spaces.MultiBinary(2)])}
)


def test_an_observation_round_trips_through_json():
    observations, sample = ObservationCodec(describe_space(NESTED)), NESTED.sample()
    assert observations.parse(to_json(sample)).tolist() == observations.flatten(sample).tolist()
    assert observations.size == 7


@pytest.mark.parametrize(
    ("observation", "field"),
    [
        ([1, 2], "observation"),
        ({"a": 1}, "observation"),
        ({"a": "1", "b": [[[0, 0], [0, 0]], [0, 1]]}, "observation.a"),
        ({"a": 1, "b": [[[0, 0], [0]], [0, 1]]}, "observation.b.0"),
        ({"a": 1, "b": [[[0, 0], [0, 0]], [0, float("nan")]]}, "observation.b.1"),
    ],
)
def test_an_invalid_observation_error_names_the_field(observation, field):
    with pytest.raises(InputError) as raised:
        ObservationCodec(describe_space(NESTED)).parse(observation)
    assert raised.value.field == field


@pytest.mark.parametrize(
    "space",
    [spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 3]), spaces.Box(0, np.inf, (2,)), spaces.Box(2, 5, (1, 2))],
)
def test_decoded_actions_belong_to_their_space(space):
    actions = ActionCodec(describe_space(space))
    raw_actions = (
        np.arange(actions.size) if actions.discrete else np.random.default_rng(0).normal(0, 3, (9, actions.size))
    )
    assert all(space.contains(action) for action in actions.decode(raw_actions))


def test_gathering_counts_every_item_once_and_the_other_agent_collects_the_red_items():
    env = mo_gymnasium.make("gathering-v0", render_mode="rgb_array")
    observation, _ = env.reset(seed=3)
    assert observation[4:].reshape(3, 16).sum(axis=1).tolist() == [3, 3, 2]
    steps = [env.step(1) for _ in range(31)]  # up, into the wall
    assert sum(step[1] for step in steps).tolist() == [-31, -31, 0, 0, 0, 3]
    assert [step[3] for step in steps] == [False] * 30 + [True]
    assert env.render().shape == (384, 384, 3)


def test_gathering_gives_a_contested_item_to_the_other_agent():
    env = mo_gymnasium.make("gathering-v0").unwrapped
    env.reset(seed=0)
    env.items, env.agent, env.other = {(3, 3): 1}, (2, 3), (4, 3)
    _, reward, terminated, _, _ = env.step(4)
    assert (reward.tolist(), terminated) == ([-1, 0, 0, 0, 0, 1], True)

"""Stateless inference: the caller keeps each episode's state. The server and `SavedPolicy` both use this."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from paretoboard.analysis.weights import validate_weights
from paretoboard.environments.spaces import MAX_MAGNITUDE, to_json
from paretoboard.errors import InputError
from paretoboard.policies.agent import Agent, Policy
from paretoboard.policies.mixture import Mixture

MAX_STEP = 10**9
MAX_CHUNK_FLOATS = 2**20  # per activation tensor: 8 MiB as float64
MIN_ROW_FLOATS = 256
EXPECTED_STATE = "expected the state that the previous action returned, or null at the start of an episode"


class ActionInput(NamedTuple):
    observation: Any
    state: Any = None
    reward: Any = None  # of the previous action; required only if `Agent.reads_return`


class ActionOutput(NamedTuple):
    action: Any  # for `env.step`
    state: dict[str, Any]  # JSON data
    name: str | None  # of the action, in an uploaded table


def get_episode_policy_id(state: Any) -> Any:
    """Returns the id of the policy that started the episode. The caller supplies `state`, so it is not validated."""
    return state.get("policy_id") if isinstance(state, dict) else None


def validate_conditioning_weights(agent: Agent, weights: Sequence[float], field: str) -> np.ndarray:
    if not agent.takes_weights:
        raise InputError(field, "this policy is not a network that takes weights; select another policy instead")
    return validate_weights(weights, agent.config["objectives"], field)


def compute_actions(
    mixture: Mixture,
    get_policy: Callable[[str], Policy],
    inputs: Sequence[ActionInput],
    weights: Sequence[float] | None = None,
) -> list[ActionOutput]:
    """Computes one step of each episode. An episode keeps the policy that was sampled from `mixture` at its start."""
    indices_by_policy_id: dict[str, list[int]] = defaultdict(list)
    for index, action_input in enumerate(inputs):
        policy_id = get_episode_policy_id(action_input.state)
        if policy_id is not None and policy_id not in mixture.policy_ids:
            raise InputError("state", "this state belongs to another policy's episode; send null to start a new one")
        indices_by_policy_id[policy_id or mixture.sample_policy_id()].append(index)
    outputs: dict[int, ActionOutput] = {}
    for policy_id, indices in indices_by_policy_id.items():
        policy = get_policy(policy_id)
        conditioning = (
            policy.conditioning if weights is None else validate_conditioning_weights(policy.agent, weights, "weights")
        )
        chunk_size = _get_chunk_size(policy.agent)
        for start in range(0, len(indices), chunk_size):
            chunk_indices = indices[start : start + chunk_size]
            outputs.update(_act_on_chunk(policy_id, policy.agent, conditioning, inputs, chunk_indices))
    return [outputs[index] for index in range(len(inputs))]


def _get_chunk_size(agent: Agent) -> int:
    """Returns the rows per forward pass. No activation has more columns than the longest axis of a parameter."""
    axis_lengths = (length for array in agent.arrays.values() for length in array.shape)
    return max(MAX_CHUNK_FLOATS // max(MIN_ROW_FLOATS, agent.observations.size, agent.actions.size, *axis_lengths), 1)


def _act_on_chunk(
    policy_id: str, agent: Agent, conditioning: np.ndarray, inputs: Sequence[ActionInput], indices: list[int]
) -> Iterator[tuple[int, ActionOutput]]:
    episode_states = (_parse_episode_state(agent, conditioning, inputs[index]) for index in indices)
    conditionings, steps, memories = map(np.array, zip(*episode_states, strict=True))
    fields = [f"observations.{index}" if len(inputs) > 1 else "observation" for index in indices]
    observations = [
        agent.observations.parse(inputs[index].observation, field) for index, field in zip(indices, fields, strict=True)
    ]
    actions, memories = agent.select_actions(np.array(observations), conditionings, steps, memories)
    for row, (index, action) in enumerate(zip(indices, actions, strict=True)):
        state = {"step": steps.item(row) + 1, "policy_id": policy_id}
        if agent.reads_return:
            state["return"] = conditionings[row].tolist()
        if agent.memory_size:
            state["memory"] = memories[row].tolist()
        yield index, ActionOutput(action, state, agent.actions.get_action_name(action))


def _parse_episode_state(
    agent: Agent, conditioning: np.ndarray, action_input: ActionInput
) -> tuple[np.ndarray, int, np.ndarray]:
    """Returns (conditioning, step index, recurrent memory) for this step."""
    state = action_input.state
    step = 0 if state is None else state.get("step") if isinstance(state, dict) else None
    if not isinstance(step, int) or not 0 <= step <= MAX_STEP:
        raise InputError("state", f"state.step is not an integer from 0 to {MAX_STEP:,}; {EXPECTED_STATE}")
    if agent.reads_return and step:
        objective_count = len(conditioning)
        previous_return = _parse_state_vector(state, "return", objective_count)
        reward = _parse_vector(action_input.reward, objective_count)
        if reward is None:
            cause = f"this policy needs the reward vector of its last action: {objective_count} finite numbers"
            raise InputError("reward", cause)
        conditioning = previous_return + agent.config["gamma"] ** (step - 1) * reward
    if agent.memory_size and step:
        return conditioning, step, _parse_state_vector(state, "memory", agent.memory_size)
    return conditioning, step, np.zeros(agent.memory_size)


def _parse_state_vector(state: dict[str, Any], key: str, size: int) -> np.ndarray:
    vector = _parse_vector(state.get(key), size)
    if vector is None:
        raise InputError("state", f"state.{key} is not a list of {size} finite numbers; {EXPECTED_STATE}")
    return vector


def _parse_vector(value: Any, size: int) -> np.ndarray | None:
    """Returns None unless `value` is a sequence of `size` numbers within `MAX_MAGNITUDE`."""
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != size:
        return None
    numbers = [to_json(number) if isinstance(number, np.number) else number for number in value]
    is_valid = all(isinstance(number, int | float) and abs(number) <= MAX_MAGNITUDE for number in numbers)
    return np.array(numbers, dtype=float) if is_valid else None

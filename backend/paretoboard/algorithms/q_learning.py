"""Tabular Q-learning (Watkins 1989), and Dyna-Q (Sutton 1990), which also learns from a sample model."""

import math
import random
from collections.abc import Iterator
from itertools import islice

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.returns import anneal_learning_rate
from paretoboard.algorithms.common.state_index import TERMINAL, StateIndex
from paretoboard.algorithms.common.training_state import State
from paretoboard.algorithms.settings import DynaSettings, QLearningSettings
from paretoboard.environments.sampling import RotatingEnv
from paretoboard.environments.vector_env import draw_training_seed, validate_rewards
from paretoboard.policies.table import QTableAgent

SNAPSHOT_RATIO = 4  # training steps per evaluation step
BUDGET_CHECK_INTERVAL = 50  # steps
MAX_OUTCOMES_PER_PAIR = 256  # in the model, for each state and action
MAX_SAVED_OUTCOMES = 200_000  # converting more of them to an array would delay a cancel
# Learning has converged after this many consecutive steps with a TD error below the tolerance.
CONVERGED_STEPS_PER_PAIR = 10
MIN_CONVERGED_STEPS = 2_000
TD_ERROR_TOLERANCE = 1e-7  # relative to the largest absolute reward


class QTable:
    """Q-values by state index, with optimistic initialisation to the largest known reward."""

    def __init__(self, action_count: int, gamma: float, optimistic_value: float) -> None:
        self.action_count = action_count
        self.gamma = gamma
        self.optimistic_value = optimistic_value
        self.q_values: list[list[float]] = []
        self.is_tried: list[list[bool]] = []

    def add_state_if_new(self, state: int) -> None:
        if state == len(self.q_values):
            self.q_values.append([self.optimistic_value] * self.action_count)
            self.is_tried.append([False] * self.action_count)

    def update_value(self, state: int, action: int, reward: float, next_state: int, learning_rate: float) -> float:
        """Returns the TD error. `next_state` is TERMINAL only on termination: a truncation bootstraps."""
        target = reward + (0 if next_state == TERMINAL else self.gamma * max(self.q_values[next_state]))
        td_error = target - self.q_values[state][action]
        self.q_values[state][action] += learning_rate * td_error
        return td_error


class QTableState:
    """Makes a `QTable` and its `StateIndex` `Stateful`. The arrays are those of a `QTableAgent`."""

    def __init__(self, table: QTable, state_index: StateIndex) -> None:
        self._table = table
        self._state_index = state_index

    def get_arrays(self) -> dict[str, np.ndarray]:
        q_values = np.where(self._table.is_tried, self._table.q_values, -np.inf)
        return {"states": np.array(self._state_index.observations), "values": q_values}

    def get_state(self, max_bytes: int) -> State:
        return self.get_arrays() | {"optimistic_value": self._table.optimistic_value}

    def set_state(self, state: State) -> None:
        table = self._table
        table.optimistic_value = state.get("optimistic_value", table.optimistic_value)
        for observation in state["states"]:
            self._state_index.add_flat_observation(observation)
        q_values: np.ndarray = state["values"]
        is_tried = np.isfinite(q_values)
        table.q_values = np.where(is_tried, q_values, table.optimistic_value).tolist()
        table.is_tried = is_tried.tolist()


class SampleModel:
    """Dyna's model: the latest outcomes (reward, next_state) of each state and action."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._outcomes: dict[tuple[int, int], list[tuple[float, int]]] = {}
        self._pairs: list[tuple[int, int]] = []

    def add_transition(self, state: int, action: int, reward: float, next_state: int) -> None:
        outcomes = self._outcomes.setdefault((state, action), [])
        if not outcomes:
            self._pairs.append((state, action))
        outcomes.append((reward, next_state))
        del outcomes[:-MAX_OUTCOMES_PER_PAIR]

    def get_state(self, max_bytes: int) -> State:
        """Rows of (state, action, reward, next_state): as many of each pair's latest outcomes as fit `max_bytes`."""
        max_rows = min(max_bytes // 32, MAX_SAVED_OUTCOMES)
        rows_per_pair = max(max_rows // max(len(self._outcomes), 1), 1)
        rows = ((*pair, *outcome) for pair, outcomes in self._outcomes.items() for outcome in outcomes[-rows_per_pair:])
        return {"outcomes": np.array(list(islice(rows, max_rows)), dtype=float)}

    def set_state(self, state: State) -> None:
        for source_state, action, reward, next_state in state["outcomes"].tolist():
            self.add_transition(int(source_state), int(action), reward, int(next_state))

    def sample_transitions(self, count: int) -> Iterator[tuple[int, int, float, int]]:
        for pair in self._rng.choices(self._pairs, k=count):
            yield *pair, *self._rng.choice(self._outcomes[pair])


def learn(context: LearnerContext, settings: QLearningSettings) -> Iterator[Snapshot]:
    task, budget = context.task, context.budget
    weights = context.fixed_weights
    assert weights is not None
    rng = random.Random(draw_training_seed(context.rng))  # ten times faster than NumPy for single numbers
    state_index = StateIndex(task.observations, settings.max_states)
    model = SampleModel(rng)
    declared_max_reward = np.nan_to_num(task.reference_env.get_wrapper_attr("reward_space").high, posinf=0) @ weights
    table = QTable(task.actions.size, task.gamma, max(float(declared_max_reward), 0.0))
    planning_steps = settings.planning_steps if isinstance(settings, DynaSettings) else 0
    table_state = QTableState(table, state_index)
    if context.initial_agent is not None and not context.state.saved:
        table_state.set_state(context.initial_agent.arrays)
    context.state.track(table=table_state, model=model)

    def add_observation(observation: object) -> int:
        state = state_index.add_observation(observation)
        table.add_state_if_new(state)
        return state

    def make_snapshot() -> Snapshot:
        agent = QTableAgent(task.observations, task.actions, {}, table_state.get_arrays())
        return context.make_baseline_snapshot(agent)

    def has_converged() -> bool:
        pair_count = len(table.q_values) * table.action_count
        return converged_steps >= max(CONVERGED_STEPS_PER_PAIR * pair_count, MIN_CONVERGED_STEPS)

    env = RotatingEnv(task, draw_training_seed(context.rng))
    state = add_observation(env.reset())
    max_abs_reward = 0.0
    converged_steps = 0
    while budget.steps_left > 0 and context.on_step() and not has_converged():
        learning_rate = anneal_learning_rate(settings.learning_rate, budget.schedule_progress)
        for _ in range(min(BUDGET_CHECK_INTERVAL, budget.steps_left)):
            q_values = table.q_values[state]
            is_exploring = rng.random() < settings.epsilon
            min_q_value = -math.inf if is_exploring else max(q_values)
            action = rng.choice([index for index, q_value in enumerate(q_values) if q_value >= min_q_value])
            observation, vector_reward, terminated, truncated, _ = env.step(task.actions.discrete_actions[action])
            reward = float(validate_rewards([vector_reward], len(weights), task.objective_names)[0] @ weights)
            max_abs_reward = max(max_abs_reward, abs(reward))
            table.optimistic_value = max(table.optimistic_value, reward)
            table.is_tried[state][action] = True
            next_state = TERMINAL if terminated else add_observation(observation)
            td_error = table.update_value(state, action, reward, next_state, learning_rate)
            # Lowering the value of a non-greedy action does not change the policy.
            relevant_error = td_error if is_exploring else abs(td_error)
            is_within_tolerance = max_abs_reward > 0 and relevant_error <= TD_ERROR_TOLERANCE * max_abs_reward
            converged_steps = converged_steps + 1 if is_within_tolerance else 0
            if planning_steps:
                model.add_transition(state, action, reward, next_state)
                for transition in model.sample_transitions(planning_steps):
                    table.update_value(*transition, learning_rate)
            state = add_observation(env.reset()) if terminated or truncated else next_state
            budget.steps += 1
        if context.is_snapshot_due(SNAPSHOT_RATIO):
            yield make_snapshot()
            if task.instances:  # evaluation has stepped the same environment instance
                state = add_observation(env.reset())
        context.save_state_if_due()
    yield make_snapshot()

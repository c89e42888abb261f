"""Directed exploration of the least visited state-action pairs, through `reset` and `step` alone."""

from collections.abc import Iterator

import numpy as np

from paretoboard.algorithms.common.state_index import TERMINAL
from paretoboard.algorithms.planning.model import ModelEstimator

DETERMINISTIC_PAIR_VISITS = 64  # a pair with one outcome in this many visits is assumed to be deterministic
SMALL_TASK_STEPS = 150_000  # a task with few pairs divides this many visits among them
MAX_STEPS_PER_SAMPLE = 500  # times `samples`, bounds the total: most steps are spent on reaching a pair
# Sampling has stalled if a window has too few visits of pairs below their quota.
STALL_WINDOW_STEPS = 20_000
MIN_USEFUL_STEPS_PER_WINDOW = 100
RANDOM_ACTION_PERIOD = 20  # on the way to a pair, one action in this many is random


def sweep_state_actions(estimator: ModelEstimator, min_visits: int) -> None:
    """Visits every pair `min_visits` times, by shortest paths. Stops at the first stochastic outcome."""
    context = estimator.context
    action_count = estimator.action_count

    def get_visit_counts(state: int) -> list[int]:
        return estimator.visit_counts[state * action_count : (state + 1) * action_count]

    def find_undervisited_action(state: int) -> int | None:
        counts = get_visit_counts(state)
        min_count = min(counts)
        return counts.index(min_count) if min_count < min_visits else None

    def should_continue() -> bool:
        return estimator.is_deterministic and context.budget.steps_left > 0 and context.on_step()

    if not estimator.start_counts:
        estimator.reset()
    has_progressed = True
    while has_progressed and should_continue():
        has_progressed = False
        parent_pairs = _find_shortest_paths(estimator)
        for target_state in parent_pairs:
            while find_undervisited_action(target_state) is not None and should_continue():
                previous_counts = get_visit_counts(target_state)
                action_stack = _backtrack_actions(parent_pairs, target_state, action_count)
                state = estimator.reset()
                while state != TERMINAL and context.budget.steps_left:
                    action = action_stack.pop() if action_stack else find_undervisited_action(state)
                    if action is None:
                        break
                    state = estimator.step(action)
                if previous_counts == get_visit_counts(target_state):
                    break  # the episode is truncated on reaching `target_state`
                has_progressed = True


def probe_horizon(estimator: ModelEstimator) -> None:
    """Runs the longest episode that the model allows, to detect a time limit inside the environment."""
    context = estimator.context
    model = estimator.build_model()
    survival_steps = np.zeros(model.state_count)  # 0 in the two synthetic states
    for _ in range(min(context.task.time_limit, model.state_count)):
        previous_steps = survival_steps
        survival_steps = np.append(1 + survival_steps[model.successors[:-2]].max(axis=1), [0, 0])
        if (survival_steps == previous_steps).all():
            break
    actions = survival_steps[model.successors[:-2]].argmax(axis=1).tolist()
    state = estimator.reset()
    while TERMINAL < state < len(actions) and context.budget.steps_left > 0 and context.on_step():
        state = estimator.step(actions[state])


def _find_shortest_paths(estimator: ModelEstimator) -> dict[int, int]:
    """Breadth-first search. Maps each state that is reachable before the time limit to the pair that leads to it."""
    action_count = estimator.action_count
    parent_pairs = {0: TERMINAL}
    frontier = [0]
    for _ in range(estimator.context.task.time_limit - 1):
        pairs = [state * action_count + action for state in frontier for action in range(action_count)]
        frontier = []
        for pair in pairs:
            outcome = estimator.first_outcomes[pair]
            if outcome is not None and outcome[0] != TERMINAL and outcome[0] not in parent_pairs:
                parent_pairs[outcome[0]] = pair
                frontier.append(outcome[0])
        if not frontier:
            break
    return parent_pairs


def _backtrack_actions(parent_pairs: dict[int, int], state: int, action_count: int) -> list[int]:
    """Returns the actions that lead from the start to `state`, in reverse order."""
    actions = []
    while parent_pairs[state] != TERMINAL:
        state, action = divmod(parent_pairs[state], action_count)
        actions.append(action)
    return actions


def sample_transitions(estimator: ModelEstimator, samples: int) -> Iterator[None]:
    """Visits each stochastic pair at least `samples` times. Yields between rounds.

    Each round plans towards the pairs that are below their quota, as R-max does (Brafman and Tennenholtz 2002).
    """
    context = estimator.context
    budget = context.budget
    action_count = estimator.action_count
    visit_counts = estimator.visit_counts
    state = TERMINAL
    useful_steps = 0
    window_start = budget.steps
    step_limit = budget.steps + MAX_STEPS_PER_SAMPLE * samples
    while (
        budget.steps_left > 0
        and context.on_step()
        and budget.steps < max(step_limit, 4 * DETERMINISTIC_PAIR_VISITS * len(visit_counts))
    ):
        quota_array = _compute_visit_quotas(estimator, samples)
        is_below_quota = quota_array > visit_counts
        min_reset_count = (len(estimator.start_counts) - 1) * DETERMINISTIC_PAIR_VISITS
        if not is_below_quota.any() and sum(estimator.start_counts.values()) >= min_reset_count:
            return
        policy = _plan_exploration(estimator, is_below_quota / np.sqrt(np.add(visit_counts, 1)))
        quotas = quota_array.tolist()
        round_steps = min(max(256, len(visit_counts) // 4), budget.steps_left)
        for random_integer in context.rng.integers(RANDOM_ACTION_PERIOD * action_count, size=round_steps).tolist():
            if state == TERMINAL:
                state = estimator.reset()
            action = random_integer % action_count
            if state < len(policy):  # otherwise it was discovered in this round
                pairs = range(state * action_count, (state + 1) * action_count)
                candidate_pairs = [pair for pair in pairs if visit_counts[pair] < quotas[pair]]
                if candidate_pairs:
                    useful_steps += 1
                    action = candidate_pairs[random_integer % len(candidate_pairs)] % action_count
                elif random_integer >= action_count:
                    action = policy[state]
            state = estimator.step(action)
        if budget.steps - window_start >= STALL_WINDOW_STEPS:
            if useful_steps < MIN_USEFUL_STEPS_PER_WINDOW:  # the remaining pairs are almost unreachable
                return
            useful_steps = 0
            window_start = budget.steps
        env_reset_count = context.feedback.env_reset_count
        yield
        if context.task.instances and context.feedback.env_reset_count != env_reset_count:
            state = TERMINAL  # evaluation has reset the shared environment instance


def _compute_visit_quotas(estimator: ModelEstimator, samples: int) -> np.ndarray:
    """Returns the target visit count of each pair."""
    pair_count = len(estimator.visit_counts)
    stochastic_quota = max(samples, SMALL_TASK_STEPS // pair_count)
    deterministic_quota = min(max(DETERMINISTIC_PAIR_VISITS, stochastic_quota // 20), samples)
    if estimator.context.task.needs_probing:  # a rare event that exploration misses makes a safe plan look dominated
        deterministic_quota = max(deterministic_quota, SMALL_TASK_STEPS // pair_count // 2)
    quotas = np.full(pair_count, deterministic_quota)
    quotas[list(estimator.stochastic_pairs)] = stochastic_quota
    return quotas


def _plan_exploration(estimator: ModelEstimator, pair_bonuses: np.ndarray) -> list[int]:
    """Returns, for each state, the action with the largest discounted bonus, by value iteration."""
    model = estimator.build_model()
    bonuses = np.append(pair_bonuses, np.zeros(2 * model.action_count))
    values = np.zeros(model.state_count)
    for _ in range(min(model.horizon, model.state_count) + 1):
        values[-1] = model.start_probabilities @ values  # the terminal state leads to a reset
        q_values = np.maximum(bonuses, 0.95 * (model.transitions @ values)).reshape(-1, model.action_count)
        previous_values = values[:-1]
        values = q_values.max(axis=1)
        if (values[:-1] <= 1.05 * previous_values).all():
            break
    return q_values[:-2].argmax(axis=1).tolist()

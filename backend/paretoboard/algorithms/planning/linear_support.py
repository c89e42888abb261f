"""Coverage sets of a stochastic tabular model."""

from collections.abc import Callable
from itertools import product

import numpy as np

from paretoboard.algorithms.planning.model import TabularModel
from paretoboard.analysis.coverage import find_convex_coverage, find_corner_weights
from paretoboard.analysis.discounting import compute_effective_horizon
from paretoboard.analysis.dominance import find_pareto_coverage
from paretoboard.analysis.linear_support import MAX_CORNER_OBJECTIVES
from paretoboard.analysis.weights import make_even_weights
from paretoboard.policies.table import ANY

TIE_BREAK = 1e-6  # added to each weight and taken off gamma: ties go to undominated policies with earlier rewards
MIN_NONSTATIONARY_IMPROVEMENT = 1e-4  # relative gain in utility that justifies a time-dependent policy
NEGLIGIBLE_DISCOUNT = 1e-9
MAX_CORNERS_PER_ROUND = 64
MAX_ENUMERATED_POLICIES = 1_024
MAX_BATCH_ENTRIES = 20_000_000  # steps x states x weights in one backward induction

PolicyTable = np.ndarray  # (steps, states): actions; the last row also applies to all later steps


def run_linear_support(
    model: TabularModel, max_policies: int, should_continue: Callable[[], bool], min_improvement: float
) -> tuple[list[PolicyTable], np.ndarray, bool]:
    """Optimistic linear support (Roijers et al. 2015): solves at corner weights until none improves the utility.

    Returns the convex coverage set, its values, and whether the search was complete.
    """
    objective_count = model.objective_count
    policies: list[PolicyTable] = []
    values = np.zeros((0, objective_count))
    weights = make_even_weights(objective_count, objective_count if objective_count <= MAX_CORNER_OBJECTIVES else 256)
    solved_keys: set[bytes] = set()
    entries_per_weight = _get_planning_horizon(model) * model.state_count
    while len(weights):
        solved_keys.update(weight.round(6).tobytes() for weight in weights)
        batch_count = min(len(weights), len(weights) * entries_per_weight // MAX_BATCH_ENTRIES + 1)
        for batch in np.array_split(weights, batch_count):
            solutions = _run_backward_induction(model, batch, max(min_improvement, MIN_NONSTATIONARY_IMPROVEMENT))
            for weight, (policy, value) in zip(batch, solutions, strict=True):
                scale = np.abs(np.vstack([values, value])).max(axis=0) @ weight
                if len(policies) == 0 or value @ weight > (values @ weight).max() + min_improvement * scale:
                    policies.append(policy)
                    values = np.vstack([values, value])
            if not should_continue():
                break
        if objective_count > MAX_CORNER_OBJECTIVES or len(policies) >= max_policies or not should_continue():
            break
        corners = [weight for weight in find_corner_weights(values) if weight.round(6).tobytes() not in solved_keys]
        weights = np.array(corners[:: len(corners) // MAX_CORNERS_PER_ROUND + 1])
    kept_indices = np.flatnonzero(find_convex_coverage(values))[:max_policies]
    return [policies[index] for index in kept_indices], values[kept_indices], len(weights) == 0


def enumerate_undominated_policies(model: TabularModel, sample_count: float) -> tuple[list[PolicyTable], np.ndarray]:
    """Returns the Pareto front of stationary policies and its values; nothing if there are too many to enumerate.

    A policy is omitted if another is significantly better on one objective, and within sampling error on the rest.
    """
    state_count = model.state_count - 2
    if model.action_count ** min(state_count, 64) > MAX_ENUMERATED_POLICIES:
        return [], np.zeros((0, model.objective_count))
    policies = np.array([(*actions, 0, 0) for actions in product(range(model.action_count), repeat=state_count)])
    values = _evaluate_policies(model, policies.T[None])
    front = find_pareto_coverage(values)
    differences = values[front][None] - values[front][:, None]  # [i, j]: value j minus value i
    error = 2 * np.abs(values).max(axis=0) / np.sqrt(sample_count)
    is_dominated = ((differences >= -error).all(axis=2) & (differences > 3 * error).any(axis=2)).any(axis=1)
    return [policies[index][None] for index in front[~is_dominated]], values[front[~is_dominated]]


def to_rules(policy: PolicyTable, fallback_actions: np.ndarray) -> np.ndarray:
    """Returns rows (step, state, action): for ANY step where step 0 differs from `fallback_actions`, and for each later
    step where it differs from step 0."""
    steps, states = np.nonzero(policy[:, :-2] != policy[0, :-2])
    changed_states = np.flatnonzero(policy[0, :-2] != fallback_actions)
    stationary_rules = np.column_stack([np.full(len(changed_states), ANY), changed_states, policy[0, changed_states]])
    return np.vstack([stationary_rules, np.column_stack([steps, states, policy[steps, states]])])


def _get_planning_horizon(model: TabularModel) -> int:
    return compute_effective_horizon(model.gamma, NEGLIGIBLE_DISCOUNT, model.horizon)


def _run_backward_induction(
    model: TabularModel, weights: np.ndarray, min_improvement: float
) -> list[tuple[PolicyTable, np.ndarray]]:
    """Returns (policy, value) for each weight. A policy is stationary unless that loses more than `min_improvement`."""
    scale = np.abs(model.rewards).max(axis=0).clip(1e-12)
    rewards = model.rewards @ (weights + TIE_BREAK * (weights @ scale)[:, None] / scale).T
    state_values = np.zeros((model.state_count, len(weights)))
    actions = np.zeros((_get_planning_horizon(model), model.state_count, len(weights)), dtype=np.int16)
    for step in reversed(range(len(actions))):
        q_values = rewards + model.gamma * (1 - TIE_BREAK) * (model.transitions @ state_values)
        q_values = q_values.reshape(model.state_count, model.action_count, -1)
        actions[step] = q_values.argmax(axis=1)
        state_values = q_values.max(axis=1)
    optimal_values = _evaluate_policies(model, actions)
    stationary_values = _evaluate_policies(model, actions[:1])
    utility_loss = ((optimal_values - stationary_values) * weights).sum(axis=1)
    is_stationary = utility_loss <= min_improvement * (np.abs(optimal_values) * weights).sum(axis=1)
    return [
        (actions[:1, :, index].copy(), stationary_values[index])
        if is_stationary[index]
        else (actions[:, :, index].copy(), optimal_values[index])
        for index in range(len(weights))
    ]


def _evaluate_policies(model: TabularModel, actions: np.ndarray) -> np.ndarray:
    """Returns (policies, objectives) for `actions` of shape (steps, states, policies), from the occupancy measure."""
    policy_count = actions.shape[2]
    policy_indices = np.arange(policy_count)
    first_pairs = model.action_count * np.arange(model.state_count)[:, None]
    transposed_transitions = model.transitions.T.tocsr()
    state_occupancy = np.repeat(model.start_probabilities[:, None], policy_count, axis=1)  # discounted
    total_occupancy = np.zeros((len(model.rewards), policy_count))
    for step in range(_get_planning_horizon(model)):
        pair_occupancy = np.zeros_like(total_occupancy)
        pair_occupancy[first_pairs + actions[min(step, len(actions) - 1)], policy_indices] = state_occupancy
        total_occupancy += pair_occupancy
        state_occupancy = model.gamma * (transposed_transitions @ pair_occupancy)
        if state_occupancy[:-1].max() < 1e-12:
            break
    return total_occupancy.T @ model.rewards

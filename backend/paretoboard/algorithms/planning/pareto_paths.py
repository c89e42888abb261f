"""The Pareto front of a deterministic model, by a multi-objective beam search over undominated paths."""

import moocore
import numpy as np

from paretoboard.algorithms.planning.model import TabularModel
from paretoboard.analysis.dominance import find_pareto_coverage, is_weakly_dominated, quantize_values
from paretoboard.analysis.subsampling import subsample_front
from paretoboard.analysis.weights import make_even_weights
from paretoboard.policies.table import ANY

MAX_TOTAL_PATHS = 1_000_000  # over all steps: the beam size is this divided by the horizon
HEURISTIC_WEIGHT_COUNT = 24  # weight vectors that rank paths when the beam is full


def find_pareto_paths(model: TabularModel, max_policies: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Returns a plan for each point of the front, as rows (step, state, action), and the plans' values.

    An edge is `parent path index * action_count + action`, relative to the paths of the previous step.
    """
    objective_count = model.objective_count
    rewards = model.rewards.reshape(model.state_count, model.action_count, objective_count)
    unknown_state, terminal_state = model.state_count - 2, model.state_count - 1
    optimistic_values = _compute_optimal_values(model, np.eye(objective_count), may_stop=True)
    heuristic_values = None
    beam_size = max(MAX_TOTAL_PATHS // model.horizon, 2 * max_policies)

    states = np.array([model.start_probabilities.argmax()])
    returns = np.zeros((1, objective_count))
    edges = np.zeros(1, dtype=np.int64)
    history: list[tuple[np.ndarray, np.ndarray]] = []  # per step: (states, edges) of the paths
    front = np.zeros((0, objective_count))
    path_ends = np.zeros((0, 2), dtype=np.int64)  # (step, edge) for each row of `front`
    for step in range(model.horizon):
        history.append((states, edges))
        discount = model.gamma**step
        returns = (returns[:, None] + discount * rewards[states]).reshape(-1, objective_count)
        states = model.successors[states].ravel()
        is_done = (states == terminal_state) | ((states != unknown_state) & (step == model.horizon - 1))
        if is_done.any():
            front = np.vstack([front, returns[is_done]])
            path_ends = np.vstack([path_ends, np.column_stack([np.full(is_done.sum(), step), np.flatnonzero(is_done)])])
            kept_indices = find_pareto_coverage(front)
            kept_indices = kept_indices[subsample_front(front[kept_indices], max_policies)]
            front, path_ends = front[kept_indices], path_ends[kept_indices]

        edges = np.flatnonzero(~is_done & (states != unknown_state))
        if len(edges) == 0:
            break
        upper_bounds = returns[edges] + discount * model.gamma * optimistic_values[states[edges]]
        edges = edges[~is_weakly_dominated(upper_bounds, by=front[:: len(front) // 64 + 1])]
        edges = edges[_find_undominated_per_state(states[edges], returns[edges])]
        if len(edges) == 0:
            break
        if len(edges) > beam_size:
            weights = make_even_weights(objective_count, HEURISTIC_WEIGHT_COUNT)
            if heuristic_values is None:
                heuristic_values = _compute_optimal_values(model, weights, may_stop=False)
            scores = returns[edges] @ weights.T + discount * model.gamma * heuristic_values[states[edges]]
            edges = edges[_select_beam(scores, beam_size, step)]
        states, returns = states[edges], returns[edges]
    return [_backtrack_plan(history, step, edge, model.action_count) for step, edge in path_ends.tolist()], front


def compute_fallback_actions(model: TabularModel) -> np.ndarray:
    """Returns the optimal action of each state under equal weights, for states that are off a plan's path."""
    weights = np.ones((1, model.objective_count))
    values = _compute_optimal_values(model, weights, may_stop=False, max_iterations=100)[:, 0]
    return (model.rewards.sum(axis=1).reshape(model.state_count, -1) + model.gamma * values[model.successors]).argmax(1)


def _compute_optimal_values(
    model: TabularModel, weights: np.ndarray, may_stop: bool, max_iterations: int = 10**9
) -> np.ndarray:
    """Returns (states, weights), by value iteration. With `may_stop`, this is an upper bound for any time left."""
    rewards = (model.rewards @ weights.T).reshape(model.state_count, model.action_count, -1)
    values = np.zeros((model.state_count, len(weights)))
    for _ in range(min(model.horizon, max_iterations)):
        previous_values = values
        values = (rewards + model.gamma * (values.clip(0) if may_stop else values)[model.successors]).max(axis=1)
        if (values[:-2] == previous_values[:-2]).all():
            break
    return values


def _find_undominated_per_state(states: np.ndarray, returns: np.ndarray) -> np.ndarray:
    if len(set(states.tolist())) == len(states):
        return np.ones(len(states), dtype=bool)
    # With the state and its negative as two more objectives, only paths in one state can dominate each other.
    return moocore.is_nondominated(np.column_stack([states, -states, quantize_values(returns)]), maximise=True)


def _select_beam(scores: np.ndarray, beam_size: int, seed: int) -> np.ndarray:
    """`scores` is (paths, weights). Selects half by their best rank under any weight, and half at random, which
    keeps paths to the concave parts of the front."""
    order = (-scores).argsort(axis=0).argsort(axis=0).min(axis=1).argsort()
    ranked_count = beam_size // 2
    sampled = np.random.default_rng(seed).choice(order[ranked_count:], beam_size - ranked_count, replace=False)
    return np.concatenate([order[:ranked_count], sampled])


def _backtrack_plan(
    history: list[tuple[np.ndarray, np.ndarray]], last_step: int, edge: int, action_count: int
) -> np.ndarray:
    """A state's first action applies at ANY step, so a plan without cycles is stationary."""
    path = []
    for step in range(last_step, -1, -1):
        parent_index, action = divmod(edge, action_count)
        states, edges = history[step]
        path.append((step, states.item(parent_index), action))
        edge = edges.item(parent_index)
    first_actions = {state: action for _, state, action in path}
    stationary_rules = [(ANY, state, action) for state, action in first_actions.items()]
    timed_rules = [(step, state, action) for step, state, action in path if action != first_actions[state]]
    return np.array(stationary_rules + timed_rules)

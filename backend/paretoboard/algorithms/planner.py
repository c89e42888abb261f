"""The Pareto planner: learns a tabular model of the task, then plans in it for every preference at once."""

from collections.abc import Iterator

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.planning.exploration import probe_horizon, sample_transitions, sweep_state_actions
from paretoboard.algorithms.planning.linear_support import enumerate_undominated_policies, run_linear_support, to_rules
from paretoboard.algorithms.planning.model import ModelEstimator, TabularModel
from paretoboard.algorithms.planning.model_validation import validate_model
from paretoboard.algorithms.planning.pareto_paths import compute_fallback_actions, find_pareto_paths
from paretoboard.algorithms.settings import PlannerSettings
from paretoboard.analysis.dominance import find_distinct_rows
from paretoboard.policies.table import ANY, TableAgent

DETERMINISM_CHECK_STEPS = 256  # even a tiny task is repeated for this many steps before it counts as deterministic
FIRST_SNAPSHOT_STEPS = 20_000  # of sampling
# The minimum gain in utility that justifies another policy, as a fraction of the largest utility.
MIN_SAMPLED_IMPROVEMENT = 5e-4
MIN_EXACT_IMPROVEMENT = 1e-6
SOLVE_TIME_FRACTION = 0.8  # for an uploaded MDP: its only snapshot must still be evaluated, and a batch may overrun
MAX_RULES = 3_000_000  # plans x states


def learn(context: LearnerContext, settings: PlannerSettings, validate: bool = False) -> Iterator[Snapshot]:
    """With `validate`, raises `HiddenStateError` at the end if the plans' returns miss their predicted values."""
    task, budget = context.task, context.budget
    if task.mdp:
        dynamics = task.mdp.dynamics
        model = TabularModel.from_dynamics(dynamics, task.gamma, task.time_limit)
        observations = np.arange(len(dynamics.start), dtype=np.float32)[:, None]
        is_deterministic = not dynamics.is_stochastic and dynamics.start.max() == 1
        yield _solve_model(context, model, observations, is_deterministic, np.inf, settings.max_policies)
        return
    estimator = ModelEstimator(context, settings.max_states)
    sweep_state_actions(estimator, min_visits=1)
    if estimator.is_deterministic and task.needs_probing:
        probe_horizon(estimator)
    if estimator.is_deterministic and (task.is_deterministic or task.needs_probing):
        solved_version = estimator.revision, estimator.horizon
        yield _solve_estimate(estimator, settings)
        if task.is_deterministic:
            sweep_state_actions(estimator, min_visits=max(2, DETERMINISM_CHECK_STEPS // max(budget.steps, 1)))
            if estimator.is_deterministic:
                if solved_version != (estimator.revision, estimator.horizon):
                    yield _solve_estimate(estimator, settings)
                return
    next_snapshot_step = budget.steps + FIRST_SNAPSHOT_STEPS
    for _ in sample_transitions(estimator, settings.samples):
        if budget.steps >= next_snapshot_step:
            yield _solve_estimate(estimator, settings)
            next_snapshot_step = 4 * budget.steps
    final_snapshot = _solve_estimate(estimator, settings)
    yield final_snapshot
    # If state is carried across resets, a few episodes cannot validate a model that averages over all of them.
    can_validate = validate and not (estimator.is_deterministic or task.dependence.carries_state)
    if can_validate and final_snapshot.predicted_values is not None:
        validate_model(estimator, final_snapshot.agent, final_snapshot.predicted_values)


def _solve_estimate(estimator: ModelEstimator, settings: PlannerSettings) -> Snapshot:
    sample_count = min((estimator.visit_counts[pair] for pair in estimator.stochastic_pairs), default=settings.samples)
    observations = np.array(estimator.state_index.observations)
    model = estimator.build_model()
    return _solve_model(
        estimator.context, model, observations, estimator.is_deterministic, sample_count, settings.max_policies
    )


def _solve_model(
    context: LearnerContext,
    model: TabularModel,
    observations: np.ndarray,
    is_deterministic: bool,
    sample_count: float,
    max_policies: int,
) -> Snapshot:
    """`sample_count` is the minimum number of samples of a stochastic transition; infinite for an exact model."""
    is_exact = sample_count == np.inf

    def should_continue() -> bool:
        return context.on_step() and not (is_exact and context.budget.progress > SOLVE_TIME_FRACTION)

    plans, predicted_values = find_pareto_paths(model, max_policies) if is_deterministic else ([], np.zeros(0))
    if plans:
        fallback_actions = compute_fallback_actions(model)[:-2]
    else:
        max_policies = min(max_policies, max(MAX_RULES // model.state_count, 10))
        min_improvement = MIN_EXACT_IMPROVEMENT if is_exact else MIN_SAMPLED_IMPROVEMENT
        policies, values, is_complete = run_linear_support(model, max_policies, should_continue, min_improvement)
        enumerated_policies, enumerated_values = enumerate_undominated_policies(model, sample_count)
        policies += enumerated_policies
        values = np.vstack([values, enumerated_values])
        kept_indices = find_distinct_rows(values)[:max_policies]
        fallback_actions = policies[0][0, :-2]
        plans = [to_rules(policies[index], fallback_actions) for index in kept_indices]
        predicted_values = values[kept_indices]
        if is_exact and not is_complete:
            context.choice.algorithm = "pareto-planner"
            context.choice.reason = (
                "The values are exact, but a limit on time, policies or objectives may have left some trade-offs out."
            )
    arrays = {"states": observations, "rules": _stack_rules(plans, fallback_actions)}
    return Snapshot(
        TableAgent(context.task.observations, context.task.actions, {}, arrays),
        np.arange(len(plans), dtype=float)[:, None],
        is_model_based=True,
        values=predicted_values if is_exact else None,
        predicted_values=predicted_values,
    )


def _stack_rules(plans: list[np.ndarray], fallback_actions: np.ndarray) -> np.ndarray:
    """Returns a `TableAgent`'s rows (plan, step, state, action), from each plan's rows (step, state, action)."""
    state_count = len(fallback_actions)
    plan_indices = np.repeat(np.arange(len(plans)), [len(plan) for plan in plans])
    fallback_rules = np.column_stack([np.full((state_count, 2), ANY), np.arange(state_count), fallback_actions])
    return np.vstack([np.column_stack([plan_indices, np.vstack(plans)]), fallback_rules]).astype(np.int32)

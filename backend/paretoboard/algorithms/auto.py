"""Selects an algorithm from a task's spaces and from the results of exploring it."""

from collections.abc import Iterator

import numpy as np

from paretoboard.algorithms import planner
from paretoboard.algorithms.common.context import LearnerContext, Snapshot
from paretoboard.algorithms.common.state_index import TooManyStatesError
from paretoboard.algorithms.planning.model_validation import HiddenStateError
from paretoboard.algorithms.registry import ALGORITHMS
from paretoboard.algorithms.settings import AutoSettings, PlannerSettings
from paretoboard.environments.vector_env import AutoResetVectorEnv
from paretoboard.policies.table import TableAgent

MAX_TABULAR_STATES = 3_000
INTEGER_PROBE_STEPS = 32
# Reasons are shown on the run's page.
TOO_MANY_STATES_REASON = f"Exploring met more than {MAX_TABULAR_STATES:,} distinct observations"
HIDDEN_STATE_REASON = "Observations hide part of the state: the plans' returns missed their table's predictions"


def learn(context: LearnerContext, settings: AutoSettings) -> Iterator[Snapshot]:
    choice = context.choice
    if context.task.mdp:
        choice.algorithm = "pareto-planner"
        choice.reason = "The task is a table, so it is solved without trying anything."
        yield from planner.learn(context, PlannerSettings())
        return
    fallback_id = "conditioned-ppo"
    fallback_reason = _find_non_tabular_reason(context)
    if fallback_reason is None:
        choice.algorithm = "pareto-planner"
        choice.reason = "Observations and actions are few and discrete, so a table can plan for every preference."
        try:
            yield from planner.learn(context, PlannerSettings(max_states=MAX_TABULAR_STATES), validate=True)
            return
        except TooManyStatesError:
            fallback_reason = TOO_MANY_STATES_REASON
        except HiddenStateError as error:
            fallback_reason = HIDDEN_STATE_REASON
            if not error.is_stochastic:  # PCN reads the step index, which replaces memory in a deterministic task
                fallback_id = "pcn"
            context.begin_part(1, None, None)
    elif context.initial_agent is not None and context.initial_agent.kind == "return-conditioned":
        fallback_id = "pcn"
    fallback = ALGORITHMS[fallback_id]
    context.choice.algorithm = fallback.id
    context.choice.reason = f"{fallback_reason}, so one network learns all trade-offs instead."
    yield from context.import_learner(fallback.learner_path)(context, fallback.settings())


def _find_non_tabular_reason(context: LearnerContext) -> str | None:
    observations = context.task.observations
    if not context.task.actions.discrete:
        return "Actions are continuous"
    if observations.channels:
        return "Observations are images"
    if not (observations.is_integer.all() or _probe_integer_observations(context)):
        return "Observations are continuous"
    if context.initial_agent is not None and not isinstance(context.initial_agent, TableAgent):
        return "A table did not suit the task when this run began"
    return None


def _probe_integer_observations(context: LearnerContext) -> bool:
    """Returns whether random steps observe only integers. Grid worlds often declare a floating-point space."""
    envs = AutoResetVectorEnv(context.task, 1, context.rng)
    for _ in range(min(INTEGER_PROBE_STEPS, context.budget.steps_left - 1)):
        if not np.array_equal(envs.observations, envs.observations.round()):
            return False
        envs.step(context.task.actions.sample_raw_actions(1, context.rng))
        context.budget.steps += 1
    return True

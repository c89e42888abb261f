"""Rollouts: one episode of a policy, with its rewards and rendered frames."""

import base64
import io
import math
import time
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from PIL import Image
from pydantic import Field

from paretoboard.environments.catalogue import get_catalogue
from paretoboard.environments.randomness import seed_global_rngs
from paretoboard.environments.spaces import to_json
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import describe_step, validate_rewards
from paretoboard.errors import ProcessCallError
from paretoboard.policies.acting import validate_conditioning_weights
from paretoboard.policies.agent import EpisodeActor
from paretoboard.policies.checkpoints import load_agent
from paretoboard.policies.mixture import Mixture
from paretoboard.services.archive_records import load_task
from paretoboard.services.context import ServiceContext
from paretoboard.services.run_requests import Weights
from paretoboard.storage.policies import get_policy, load_checkpoint_data
from paretoboard.storage.runs import get_run
from paretoboard.validation import Input, Output

MAX_FRAMES = 90
MAX_FRAME_SIZE = 400  # pixels
ActionSelector = Callable[[Any, int, Any], Any]  # an action from the observation, the step and the return so far


@dataclass
class RecordedEpisode:
    first_observation: Any
    actions: list[Any]
    rewards: np.ndarray  # (steps, objectives)
    terminated: bool
    renderable: bool
    steps_per_second: float


def _iterate_steps(
    env: gymnasium.Env, gamma: float, seed: int, select_action: ActionSelector
) -> Iterator[tuple[Any, Any, Any, bool]]:
    """Yields (observation, action, reward, terminated) at the start, without the last three, and after each step."""
    with seed_global_rngs(seed):
        observation, done, step, accumulated_return = env.reset(seed=seed)[0], False, 0, np.zeros(1)
        yield observation, None, None, False
        while not done:
            action = select_action(observation, step, accumulated_return)
            observation, reward, terminated, truncated, _ = env.step(copy(action))  # it may modify the action in place
            yield observation, action, np.array(reward), terminated  # a copy: an environment may reuse its array
            done, step, accumulated_return = (
                terminated or truncated,
                step + 1,
                accumulated_return + gamma**step * np.array(reward, float),
            )


def play_episode(task: Task, agent_data: bytes, conditionings: dict[int, list[float]], seed: int) -> RecordedEpisode:
    """`conditionings` are by the step from which each holds. The same seed replays the same episode up to a change."""
    actor = EpisodeActor(load_agent(agent_data))
    get_catalogue()  # loads the plugins

    def select_action(observation: Any, step: int, accumulated_return: Any) -> Any:
        conditioning = conditionings[max(start_step for start_step in conditionings if start_step <= step)]
        if actor.agent.reads_return:
            conditioning = np.add(conditioning, accumulated_return).tolist()
        return actor.select_action(task.observations.flatten(observation), np.array(conditioning))

    with task:
        episode = _iterate_steps(task.reference_env, task.gamma, seed, select_action)
        start = next(episode)[0]
        first = None if task.observations.channels else to_json(start)
        _, actions, rewards, terminated = zip(*episode, strict=True)
        metadata = task.reference_env.metadata
    return RecordedEpisode(
        first,
        list(actions),
        validate_rewards(
            rewards, len(task.objective_names), task.objective_names, lambda row: describe_step(row + 1, seed)
        ),
        bool(terminated[-1]),
        "rgb_array" in metadata.get("render_modes", []),
        metadata.get("render_fps") or 20,
    )


def render_frames(task: Task, actions: list[Any], seed: int, first_step: int) -> list[tuple[int, str]]:
    """Replays the actions: (step, data URL) for up to MAX_FRAMES steps.

    Separate from `play_episode`, since a renderer without a display may crash its process.
    """
    get_catalogue()
    env, frames = task.make_env(render_mode="rgb_array"), []
    if task.average or env.metadata.get("endless"):  # every twelfth step of these would show nothing
        actions = actions[: first_step + MAX_FRAMES]
    stride = max(math.ceil((len(actions) - first_step) / MAX_FRAMES), 1)
    for step, _ in enumerate(_iterate_steps(env, task.gamma, seed, lambda _, step, __: actions[step])):
        if (step >= first_step and (step - first_step) % stride == 0) or step == len(actions):
            image, file = Image.fromarray(np.asarray(env.render(), dtype=np.uint8)), io.BytesIO()
            image.thumbnail((MAX_FRAME_SIZE, MAX_FRAME_SIZE), Image.Resampling.BILINEAR)
            image.save(file, "JPEG", quality=82)
            frames.append((step, "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()))
        if step == len(actions):
            break
    env.close()
    return frames


ROLLOUT_TIMEOUT_SECONDS = 60
RENDER_RETRY_SECONDS = 120
NO_RENDERER = "No pictures: the renderer failed (MuJoCo needs a display, EGL or OSMesa)."


class WeightChange(Input):
    step: int = Field(ge=0, le=10**6)
    weights: Weights


class RolloutRequest(Input):
    seed: int = Field(0, ge=0, lt=2**32)
    frames: bool = True
    steering: list[WeightChange] = Field([], max_length=200)
    """New weights from given steps on, for a network that takes weights. The episode is the same up to each."""
    first_frame: int = Field(0, ge=0, le=10**6)
    """The first step to render."""


class Frame(Output):
    step: int
    image: str
    """A data URL."""


class Rollout(Output):
    policy_id: str
    """For a mixture, the policy that was drawn."""
    seed: int
    steps: int
    terminated: bool
    first_observation: Any
    """Null if it is an image."""
    actions: list[Any]
    rewards: list[list[float]]
    running_return: list[list[float]]
    """The discounted return after 0, 1, ... steps; or the average reward per step, if that is the run's measure."""
    frames: list[Frame]
    frames_note: str | None
    """Why there are no frames."""
    steps_per_second: float


def roll_out(context: ServiceContext, policy_id: str, request: RolloutRequest | None) -> Rollout:
    request = request or RolloutRequest()
    with context.database.read() as session:
        policy = get_policy(session, Mixture.parse(policy_id).sample_policy_id(request.seed))
        task, checkpoint_data = (
            load_task(session, get_run(session, policy.run_id)),
            load_checkpoint_data(session, policy.checkpoint_id),
        )
    conditionings = {0: policy.conditioning}
    for change in request.steering:
        conditionings[change.step] = validate_conditioning_weights(
            context.load_agent(policy.checkpoint_id), change.weights, "steering"
        ).tolist()
    with context.acquire_environment(task.environment):
        episode = context.process_pool.call(
            ROLLOUT_TIMEOUT_SECONDS, play_episode, task, checkpoint_data, conditionings, request.seed
        )
        frames, note = [], None if episode.renderable else "This environment has no pictures to show."
        if (
            request.frames
            and episode.renderable
            and context.render_retry_times.get(task.environment, 0) < time.monotonic()
        ):
            try:
                frames = context.process_pool.call(
                    ROLLOUT_TIMEOUT_SECONDS, render_frames, task, episode.actions, request.seed, request.first_frame
                )
            except ProcessCallError:
                context.render_retry_times[task.environment] = time.monotonic() + RENDER_RETRY_SECONDS
    steps = np.arange(len(episode.rewards))[:, None]
    running_return = (task.gamma**steps * episode.rewards).cumsum(axis=0) / (steps + 1 if task.average else 1)
    return Rollout(
        policy_id=policy.id,
        seed=request.seed,
        steps=len(episode.actions),
        terminated=episode.terminated,
        first_observation=episode.first_observation,
        actions=[to_json(action) for action in episode.actions],
        rewards=episode.rewards.tolist(),
        running_return=[[0.0] * len(policy.value), *running_return.tolist()],
        frames=[Frame(step=step, image=image) for step, image in frames],
        frames_note=NO_RENDERER if context.render_retry_times.get(task.environment, 0) > time.monotonic() else note,
        steps_per_second=episode.steps_per_second,
    )

"""Users' own environments. Only the operator loads their code: by option, environment variable or entry point."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar, copy_context
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from paretoboard.config import Config
from paretoboard.environments.fingerprint import compute_fingerprint
from paretoboard.environments.specs import ArgumentSpec, EnvironmentSpec
from paretoboard.errors import ParetoboardError, describe_error

ENTRY_POINT_GROUP = "paretoboard.environments"
RewardTerm = str | Callable[[dict[str, Any]], float]

MAX_OBJECTIVES = 64  # also the limit of a request's weights and of an archive

registered: dict[str, EnvironmentSpec] = {}
# Specs whose objective names must be read from an instance. Loading plugins constructs no environment.
pending: dict[str, Callable[[], list[str]]] = {}
_loading_plugins = ContextVar("loading_plugins", default=False)
_config = Config.model_construct()  # the defaults, without reading the environment


def set_plugin_config(config: Config) -> None:
    """Call before the catalogue is first used. The registry is per process, so each child process calls it too."""
    global _config
    _config = config


def get_plugin_config() -> Config:
    return _config


class VectorReward(gymnasium.Wrapper):
    """Declares `reward_space`. With `terms`, it builds the reward vector from `info` instead of the scalar reward."""

    def __init__(self, env: gymnasium.Env, objective_count: int, terms: list[RewardTerm] | None) -> None:
        super().__init__(env)
        self._terms = terms
        if terms or not env.has_wrapper_attr("reward_space"):
            self.reward_space = gymnasium.spaces.Box(-np.inf, np.inf, (objective_count,))

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        try:
            vector = (
                [info[term] if isinstance(term, str) else term(info) for term in self._terms] if self._terms else reward
            )
        except KeyError as error:
            raise ParetoboardError(
                f"step() returned an info without the key {error}, which reward_terms needs; "
                f"its keys are: {', '.join(map(str, info)) or 'none'}"
            ) from None
        return observation, np.asarray(vector, dtype=float), terminated, truncated, info


def register(
    id: str,  # noqa: A002
    env: Callable[..., gymnasium.Env] | str,
    *,
    objectives: Sequence[str] | None = None,
    reward_terms: Sequence[str] | Mapping[str, RewardTerm] | None = None,
    units: Mapping[str, str] | None = None,
    max_episode_steps: int | None = None,
    gamma: float = 0.99,
    title: str | None = None,
    description: str = "",
    reference_point: Sequence[float] | None = None,
    arguments: Mapping[str, bool | int | float] | None = None,
    instances: int | None = None,
    evaluation_steps: int | None = None,
    deterministic: bool = False,
) -> None:
    """Makes an environment available to Paretoboard, and to `gymnasium.make`. Every objective is maximised.

    env: a class, a factory function, or the id of a Gymnasium environment.
    objectives: their names. By default, those of `reward_terms` or of the environment's `objective_names`.
    reward_terms: for a scalar environment, the keys of `info` to use; or by objective, a key or a function of `info`.
    reference_point: for the hypervolume. By default, slightly below the returns of a random policy.
    arguments: the constructor arguments that a request may set, with their defaults.
    instances: the maximum number of copies that may exist at once on one machine.
    evaluation_steps: the step budget of a run's final evaluation, for a slow simulator.
    deterministic: declares that the same actions always give the same episode, whatever the seed. Values are then
        exact, from few episodes, unless a replay refutes the declaration.
    """
    terms: list[RewardTerm] | None = None
    if reward_terms:
        terms = list(reward_terms.values() if isinstance(reward_terms, Mapping) else reward_terms)
    make_env = env
    if isinstance(make_env, str):
        gymnasium_spec = gymnasium.spec(make_env)
        make_env = partial(gymnasium.make, gymnasium_spec, max_episode_steps=-1, disable_env_checker=True)
        max_episode_steps = max_episode_steps or gymnasium_spec.max_episode_steps
    defaults = dict(arguments or {})

    def read_objectives() -> list[str]:
        names = list(objectives or reward_terms or _read_objective_names(partial(make_env, **defaults)))
        if len(names) < 2 or len(set(names)) < len(names) or len(terms or names) != len(names):
            raise ParetoboardError(
                f"{id} needs two or more objectives, each with its own name and term, but has: {names}"
            )
        if len(names) > MAX_OBJECTIVES:
            raise ParetoboardError(f"{id} has {len(names)} objectives; the limit is {MAX_OBJECTIVES}")
        if unknown_names := set(units or ()) - set(names):
            raise ParetoboardError(
                f"{id} has a unit for {min(unknown_names)!r}, which is not one of its objectives: {', '.join(names)}"
            )
        if reference_point is not None and len(reference_point) != len(names):
            raise ParetoboardError(
                f"{id} has {len(reference_point)} numbers in reference_point; expected {len(names)}, one per objective"
            )
        return names

    def make_wrapped_env(**overrides: Any) -> gymnasium.Env:
        if (spec := resolve_objectives(id)).fault:
            raise ParetoboardError(f"{id} cannot be used: {spec.fault}")
        return VectorReward(make_env(**defaults | overrides), len(spec.objectives), terms)

    pending.pop(id, None)
    if _loading_plugins.get() and not (objectives or reward_terms):
        names, pending[id] = [], read_objectives
    else:
        names = read_objectives()
    registered[id] = EnvironmentSpec(
        id=id,
        title=title or id,
        description=description,
        objectives=names,
        units=dict(units or {}),
        gamma=gamma,
        reference=None if reference_point is None else list(reference_point),
        arguments={name: ArgumentSpec(default=default) for name, default in defaults.items()},
        instances=instances,
        evaluation_steps=evaluation_steps,
        deterministic=deterministic,
    )
    gymnasium.registry.pop(id, None)
    gymnasium.register(id, make_wrapped_env, max_episode_steps=max_episode_steps, disable_env_checker=True)


def resolve_objectives(name: str) -> EnvironmentSpec:
    """The spec, with `objectives` or `fault` set. If it is pending, the environment is constructed in this process."""
    spec = registered[name]
    if read_objectives := pending.pop(name, None):
        try:
            spec.objectives = read_objectives()
        except Exception as error:  # the plugin's other environments still work, and `check` explains this one
            spec.fault = _config.redact_secrets(describe_error(error))
    return spec


def _read_objective_names(make_env: Callable[[], gymnasium.Env]) -> list[str]:
    with make_env() as env:
        if env.has_wrapper_attr("objective_names"):
            return list(env.get_wrapper_attr("objective_names"))
        if env.has_wrapper_attr("reward_space"):
            count = int(np.prod(env.get_wrapper_attr("reward_space").shape))
        else:
            env.reset(seed=0)
            _, reward, _, _, info = env.step(env.action_space.sample())
            count = np.size(reward)  # type: ignore[arg-type]
            if count == 1:
                terms = ", ".join(name for name, value in info.items() if isinstance(value, int | float | np.number))
                raise ParetoboardError(
                    "step() returned a scalar reward; return a vector, "
                    f"or name reward_terms from its info: {terms or 'none'}"
                )
    return [f"objective {index + 1}" for index in range(count)]


def _import_plugin(plugin: str) -> Any:
    """Adds a file's directory to `sys.path`, as running it would, so that it can import sibling modules."""
    if not plugin.endswith(".py"):
        return import_module(plugin)
    path = Path(plugin).resolve()
    if not path.is_file():
        raise ParetoboardError("there is no such file")
    sys.path.insert(0, str(path.parent))
    module = import_module(path.stem)
    if Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise ParetoboardError(f"Python already has a module named {path.stem}; rename the file")
    return module


def _register_gymnasium_env(name: str, package: str) -> None:
    """Registers an id that a plugin gave only to `gymnasium.register`, unless an imported library registered it."""
    spec = gymnasium.spec(name)
    source = spec.entry_point if isinstance(spec.entry_point, str) else getattr(spec.entry_point, "__module__", "")
    library = source.partition(":")[0].partition(".")[0]
    library_file = getattr(sys.modules.get(library), "__file__", "") or ""
    if library not in (package, "functools") and "site-packages" in library_file:
        return
    try:
        register(name, name, units=getattr(spec.entry_point, "objective_units", None))
    except Exception as error:  # the plugin's other environments still work, and `check` explains this one
        registered[name] = EnvironmentSpec(
            id=name, title=name, description="", objectives=[], gamma=0.99, fault=describe_error(error)
        )


def load_plugins() -> dict[str, EnvironmentSpec]:
    return copy_context().run(_load_plugins)


def _load_plugins() -> dict[str, EnvironmentSpec]:
    _loading_plugins.set(True)
    loaders = {entry_point.module: entry_point.load for entry_point in entry_points(group=ENTRY_POINT_GROUP)}
    loaders |= {plugin: partial(_import_plugin, plugin) for plugin in _config.plugin_list}
    for plugin, load in loaders.items():
        gymnasium_ids, registered_ids = set(gymnasium.registry), set(registered)
        try:
            if callable(loaded := load()):
                loaded()
        except (Exception, SystemExit) as error:
            cause = describe_error(error, with_location=True)
            raise ParetoboardError(f"the plugin {plugin} failed to load: {cause}") from error
        for name in sorted(set(gymnasium.registry) - gymnasium_ids - set(registered)):
            _register_gymnasium_env(name, Path(plugin).name.partition(".")[0])
        _record_source(Path(plugin).stem if plugin.endswith(".py") else plugin, set(registered) - registered_ids)
    return registered


def _record_source(module_name: str, environments: set[str]) -> None:
    source_files = list(filter(None, [getattr(sys.modules[module_name], "__file__", None)]))
    fingerprint = compute_fingerprint(source_files)
    for name in environments:
        registered[name].source_files, registered[name].fingerprint = source_files, fingerprint

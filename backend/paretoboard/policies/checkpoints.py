"""Serialization of agents."""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from paretoboard.environments.spaces import ActionCodec, ObservationCodec
from paretoboard.errors import InputError
from paretoboard.policies.agent import Agent
from paretoboard.serialization import pack_arrays, unpack_arrays

CHECKPOINT_FORMAT = 1
AGENT_CLASS_PATHS = {  # by `Agent.kind`; imported lazily, so that tabular agents never import torch
    "table": "paretoboard.policies.table:TableAgent",
    "q-table": "paretoboard.policies.table:QTableAgent",
    "plain-actor": "paretoboard.policies.neural:PlainActorAgent",
    "return-aware": "paretoboard.policies.neural:ReturnAwareAgent",
    "voted": "paretoboard.policies.voted:VotedAgent",
    "actor": "paretoboard.policies.neural:ActorAgent",
    "q": "paretoboard.policies.neural:QAgent",
    "return-conditioned": "paretoboard.policies.neural:ReturnConditionedAgent",
    "dreamer": "paretoboard.policies.dreamer:DreamerAgent",
    "muzero": "paretoboard.policies.muzero:MuZeroAgent",
}


def dump_agent(agent: Agent) -> bytes:
    header = {
        "format": CHECKPOINT_FORMAT,
        "kind": agent.kind,
        "observations": agent.observations.description,
        "observation_dtype": agent.observations.dtype.name,
        "actions": agent.actions.description,
        "config": agent.config,
    }
    return pack_arrays(header, agent.arrays)


def check_format(header: dict[str, Any], max_format: int, file_description: str) -> None:
    if not isinstance(header.get("format"), int):
        raise InputError("file", f"it is not {file_description} of Paretoboard")
    if header["format"] > max_format:
        raise InputError("file", "it was saved by a newer Paretoboard; upgrade to open it")


def load_agent(data: bytes) -> Agent:
    header, arrays = unpack_arrays(data)
    check_format(header, CHECKPOINT_FORMAT if header.get("kind") in AGENT_CLASS_PATHS else 0, "a checkpoint")
    agent_class = resolve_name(AGENT_CLASS_PATHS[header["kind"]])
    is_float64 = header.get("observation_dtype") == "float64"  # release 0.2.0 wrote none, and trained on float32
    observations = ObservationCodec(header["observations"], np.float64 if is_float64 else np.float32)
    return agent_class(observations, ActionCodec(header["actions"]), header["config"], arrays)

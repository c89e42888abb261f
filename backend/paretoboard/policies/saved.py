"""The policy file format, and inference from it without a server or a database."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from paretoboard.errors import InputError
from paretoboard.policies.acting import ActionInput, compute_actions
from paretoboard.policies.agent import Policy
from paretoboard.policies.checkpoints import check_format, load_agent
from paretoboard.policies.mixture import Mixture
from paretoboard.serialization import pack_arrays, to_byte_array, unpack_arrays

POLICY_FORMAT = 1
UNRECORDED_EVALUATION_REASON = "its file does not record whether it had its final evaluation; download it again"


def dump_policy(mixture: Mixture, components: list[tuple[bytes, list[float]]], metadata: dict[str, Any]) -> bytes:
    """`components` has (checkpoint, conditioning) for each policy of `mixture`."""
    checkpoints = list(dict.fromkeys(data for data, _ in components))
    policies = [
        {"checkpoint": checkpoints.index(data), "conditioning": conditioning} for data, conditioning in components
    ]
    header = {"format": POLICY_FORMAT, "kind": "policy", "id": mixture.id, "policies": policies, "facts": metadata}
    return pack_arrays(header, {f"checkpoint{index}": to_byte_array(data) for index, data in enumerate(checkpoints)})


class SavedPolicy:
    """Call it with each observation, and `reset` it between episodes. With `act`, you keep the state yourself."""

    def __init__(self, data: bytes) -> None:
        header, arrays = unpack_arrays(data)
        if header.get("kind") != "policy":
            raise InputError("file", "it is not a policy that was downloaded from Paretoboard")
        check_format(header, POLICY_FORMAT, "a policy")
        agents = [load_agent(arrays[f"checkpoint{index}"].tobytes()) for index in range(len(arrays))]
        self.id: str = header["id"]
        self.mixture = Mixture.parse(self.id)
        self.policies = {
            policy_id: Policy(agents[component["checkpoint"]], np.array(component["conditioning"]))
            for policy_id, component in zip(self.mixture.policy_ids, header["policies"], strict=True)
        }
        metadata = header["facts"]
        self.environment: str = metadata["environment"]
        self.environment_args: dict[str, Any] = metadata["environment_args"]
        self.objectives: list[str] = metadata["objectives"]
        self.gamma: float = metadata["gamma"]
        self.measure: str = metadata["measure"]
        self.value = np.array(metadata["value"])  # per objective, according to `measure`
        self.stderr = None if metadata.get("stderr") is None else np.array(metadata["stderr"])
        self.exact: bool = metadata.get("exact", False)  # whether `value` has no sampling error
        self.unconfirmed_reason: str | None = metadata.get("unconfirmed_reason", UNRECORDED_EVALUATION_REASON)
        self.confirmed = self.unconfirmed_reason is None  # whether `value` can be relied on
        self._state: dict[str, Any] | None = None

    def act(
        self, observation: Any, state: Any = None, reward: Any = None, weights: Sequence[float] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Returns the action for `env.step`, and the state to pass with the episode's next observation.

        `reward` is the reward vector of the previous action; only a policy for a utility of episode returns needs it.
        `weights` replace the conditioning of a weight-conditioned network.
        """
        (output,) = compute_actions(
            self.mixture, self.policies.__getitem__, [ActionInput(observation, state, reward)], weights
        )
        return output.action, output.state

    def __call__(self, observation: Any, reward: Any = None, weights: Sequence[float] | None = None) -> Any:
        action, self._state = self.act(observation, self._state, reward, weights)
        return action

    def reset(self) -> None:
        self._state = None

    @property
    def metadata(self) -> dict[str, Any]:
        """The task and the evaluation as JSON values, for files in other formats."""
        return {
            "environment": self.environment,
            "environment_args": self.environment_args,
            "objectives": self.objectives,
            "gamma": self.gamma,
            "measure": self.measure,
            "value": self.value.tolist(),
            "stderr": None if self.stderr is None else self.stderr.tolist(),
            "exact": self.exact,
            "confirmed": self.confirmed,
            "unconfirmed_reason": self.unconfirmed_reason,
        }

    @property
    def action_names(self) -> list[str] | None:
        """By action index, if the task is an uploaded table."""
        return next(iter(self.policies.values())).agent.actions.description.get("names")


def load_policy(path: str | PathLike) -> SavedPolicy:
    """Opens a downloaded policy. The file holds only arrays and JSON, so opening it runs no code."""
    return SavedPolicy(Path(path).read_bytes())

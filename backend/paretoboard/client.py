"""A typed client of the REST API."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx
import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from paretoboard.errors import ParetoboardError

Vector = Sequence[float] | np.ndarray
ACTIVE_STATUSES = ("queued", "running")


class RefusedError(ParetoboardError):
    """An HTTP error response: its `status` code, and the `field` and `cause` of its first error."""

    def __init__(self, status: int, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.status = status
        self.field = field
        self.cause = cause


class RunFailedError(ParetoboardError):
    pass


class _Response:
    @classmethod
    def from_json(cls, body: dict[str, Any]) -> Self:
        return cls(**{field.name: body[field.name] for field in fields(cls)})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Run(_Response):
    id: str
    name: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    error: str | None
    environment: str
    environment_args: dict[str, Any]
    algorithm: str
    objectives: list[str]
    gamma: float | None
    seed: int
    tags: list[str]
    steps: int
    cpu_seconds: float
    progress: float
    policy_count: int


@dataclass(frozen=True)
class Front:
    """Each array has one row per point; `values` and `stderr` have shape (point_count, objective_count)."""

    objectives: list[str]
    directions: list[str]
    gamma: float | None
    policy_ids: list[str]
    values: np.ndarray
    stderr: np.ndarray  # NaN where it is unknown
    pareto: np.ndarray
    ccs: np.ndarray
    labels: list[dict[str, str]]
    metrics: dict[str, Any]
    confirmed: np.ndarray  # whether the value can be relied on
    unconfirmed_reasons: list[str | None]  # None where it is confirmed
    exact: np.ndarray  # whether the value has no sampling error; a `stderr` of 0 does not imply it
    episodes: np.ndarray


@dataclass(frozen=True)
class Selection(_Response):
    policy_id: str
    run_id: str
    value: np.ndarray
    utility: float | None
    labels: dict[str, str]
    stderr: np.ndarray  # NaN where it is unknown
    confirmed: bool  # whether the value can be relied on
    unconfirmed_reason: str | None


def _quote_id(resource: Run | Selection | str) -> str:
    """The id of a run or a policy, as a URL path segment."""
    if isinstance(resource, str):
        return quote(resource, safe="")
    return quote(resource.id if isinstance(resource, Run) else resource.policy_id, safe="")


def _is_json(response: httpx.Response) -> bool:
    return response.headers.get("content-type", "").partition(";")[0] == "application/json"


def _drop_none_values(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


class Client:
    """`token` is needed for a server that is not on loopback. It defaults to the first in PARETOBOARD_TOKEN."""

    def __init__(self, url: str = "http://127.0.0.1:8000", token: str | None = None) -> None:
        configured_tokens = map(str.strip, os.environ.get("PARETOBOARD_TOKEN", "").split(","))
        token = token or next(filter(None, configured_tokens), None)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api", headers=headers, timeout=httpx.Timeout(900, connect=10)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Any route under /api. NumPy arrays may replace lists. Returns parsed JSON, or else the bytes."""
        content = None if body is None else json.dumps(body, default=lambda array: array.tolist())
        response = self._send_request(method, path, content=content, headers={"content-type": "application/json"})
        if not response.content:
            return None
        return response.json() if _is_json(response) else response.content

    def _send_request(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **request)
        except httpx.TransportError as error:
            raise ParetoboardError(
                f"no answer from {self._http.base_url}: {error}. Is `paretoboard serve` running?"
            ) from None
        if response.is_success:
            return response
        try:
            detail = response.json()["detail"][0]
            field, cause = ".".join(detail["loc"]), detail["msg"]
        except (ValueError, LookupError, TypeError):  # a proxy's own error page
            field, cause = "request", response.text[:300]
        raise RefusedError(response.status_code, field, cause)

    def start(
        self,
        environment: str,
        algorithm: str = "auto",
        *,
        seed: int = 0,
        gamma: float | None = None,
        max_steps: int | None = None,
        max_seconds: float | None = None,
        weights: Sequence[Vector] | np.ndarray | None = None,
        settings: dict[str, Any] | None = None,
        environment_args: dict[str, Any] | None = None,
        name: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> Run:
        request = _drop_none_values(
            environment=environment, algorithm=algorithm, seed=seed, gamma=gamma, weights=weights, name=name, tags=tags
        )
        request |= _drop_none_values(
            max_steps=max_steps, max_seconds=max_seconds, settings=settings, environment_args=environment_args
        )
        return Run.from_json(self.call("POST", "/runs", request))

    def run(self, run: Run | str) -> Run:
        return Run.from_json(self.call("GET", f"/runs/{_quote_id(run)}"))

    def runs(self, search: str = "", limit: int = 100) -> list[Run]:
        """Newest first."""
        return [
            Run.from_json(item)
            for item in self._send_request("GET", "/runs", params={"q": search, "limit": limit}).json()["items"]
        ]

    def cancel(self, run: Run | str) -> Run:
        return Run.from_json(self.call("POST", f"/runs/{_quote_id(run)}/cancel"))

    def wait(self, run: Run | str, progress: bool = True) -> Run:
        """Blocks until the run has finished. Raises `RunFailedError` if it failed."""
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[detail]}")
        with Progress(*columns, console=Console(stderr=True), transient=True, disable=not progress) as progress_bar:
            task = progress_bar.add_task("", total=1, detail="")
            while (current := self.run(run)).status in ACTIVE_STATUSES:
                # If the stream is rejected or breaks, the next `self.run` raises the cause.
                with suppress(httpx.TransportError), self._http.stream("GET", f"/runs/{current.id}/events") as events:
                    if not events.is_success:
                        time.sleep(1)
                    for line in events.iter_lines():
                        if line.startswith("data:"):
                            current = Run.from_json(json.loads(line.removeprefix("data:")))
                            detail = f"{current.status}, {current.steps:,} steps, {current.policy_count} policies"
                            progress_bar.update(
                                task, description=current.algorithm, completed=current.progress, detail=detail
                            )
        if current.status == "failed":
            raise RunFailedError(f"run {current.id} failed: {current.error}")
        return current

    def front(self, run: Run | str) -> Front:
        path = f"/runs/{_quote_id(run)}/front"
        body = self.call("GET", path)
        if body["total"] > len(body["points"]):
            body = self.call("GET", f"{path}.json")
        points = body["points"]
        objective_count = len(body["objectives"])
        unknown_stderr = [np.nan] * objective_count
        return Front(
            objectives=[objective["name"] for objective in body["objectives"]],
            directions=[objective["direction"] for objective in body["objectives"]],
            gamma=body["gamma"],
            policy_ids=[point["policy_id"] for point in points],
            values=np.array([point["value"] for point in points]).reshape(-1, objective_count),
            stderr=np.array([point["stderr"] or unknown_stderr for point in points]).reshape(-1, objective_count),
            pareto=np.array([point["pareto"] for point in points], dtype=bool),
            ccs=np.array([point["ccs"] for point in points], dtype=bool),
            labels=[point["labels"] for point in points],
            metrics=body["metrics"],
            confirmed=np.array([point["confirmed"] for point in points], dtype=bool),
            unconfirmed_reasons=[point["unconfirmed_reason"] for point in points],
            exact=np.array([point["exact"] for point in points], dtype=bool),
            episodes=np.array([point["episodes"] for point in points], dtype=int),
        )

    def select(
        self,
        run: Run | str,
        weights: Vector | None = None,
        kind: str = "linear",
        *,
        normalised: bool = False,
        at_least: dict[str, float] | None = None,
        at_most: dict[str, float] | None = None,
        mixtures: bool = False,
        criterion: Literal["ser", "esr"] = "ser",
        **utility: Any,
    ) -> Selection:
        """`utility` holds the parameters of its `kind`, such as `formula` or `reference`."""
        constraints = [
            {"objective": name, side: bound}
            for side, bounds in [("min", at_least), ("max", at_most)]
            for name, bound in (bounds or {}).items()
        ]
        request = {
            "utility": _drop_none_values(kind=kind, weights=weights, normalised=normalised, **utility),
            "constraints": constraints,
            "mixtures": mixtures,
            "criterion": criterion,
        }
        body = self.call("POST", f"/runs/{_quote_id(run)}/select", request)
        stderr = body["stderr"] or [np.nan] * len(body["value"])
        return Selection.from_json(body | {"value": np.array(body["value"]), "stderr": np.array(stderr)})

    def act(
        self,
        policy: Selection | str,
        observation: Any,
        state: Any = None,
        reward: Vector | None = None,
        weights: Vector | None = None,
    ) -> tuple[Any, Any]:
        """Returns (action, state). Pass the state back with the episode's next observation."""
        request = _drop_none_values(observation=observation, state=state, reward=reward, weights=weights)
        body = self.call("POST", f"/policies/{_quote_id(policy)}/act", request)
        return np.array(body["action"]) if isinstance(body["action"], list) else body["action"], body["state"]

    def act_batch(
        self,
        policy: Selection | str,
        observations: Sequence[Any] | np.ndarray,
        states: Sequence[Any] | None = None,
        rewards: Sequence[Vector | None] | np.ndarray | None = None,
        weights: Vector | None = None,
    ) -> tuple[np.ndarray, list[Any]]:
        """One step of many episodes in one request. A state of None starts an episode."""
        request = _drop_none_values(observations=observations, states=states, rewards=rewards, weights=weights)
        body = self.call("POST", f"/policies/{_quote_id(policy)}/act-batch", request)
        return np.array(body["actions"]), body["states"]

    def download(self, policy: Selection | str, path: str | os.PathLike) -> Path:
        """For `paretoboard.load_policy`; or as ONNX, if the path ends in .onnx."""
        route = "onnx" if Path(path).suffix == ".onnx" else "file"
        Path(path).write_bytes(self._send_request("GET", f"/policies/{_quote_id(policy)}/{route}").content)
        return Path(path)

    def import_front(
        self, path: str | os.PathLike, objectives: str | None = None, minimize: str | None = None, **options: Any
    ) -> Run:
        """`objectives` and `minimize` are comma-separated names, or `all`."""
        form = _drop_none_values(objectives=objectives, minimize=minimize, **options)
        return Run.from_json(self._upload_file("/imports", path, form))

    def upload_table(
        self, path: str | os.PathLike, start: str | None = None, terminal: str | None = None, **options: Any
    ) -> str:
        """Makes a table of transitions an environment, and returns its id."""
        form = _drop_none_values(start=start, terminal=terminal, **options)
        return self._upload_file("/environments", path, form)["id"]

    def _upload_file(self, route: str, path: str | os.PathLike, form: dict[str, Any]) -> Any:
        with Path(path).open("rb") as file:
            return self._send_request("POST", route, files={"file": file}, data=form).json()

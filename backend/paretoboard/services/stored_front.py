"""Stored policies and imported rows as one `Front`, loaded once for each revision."""

from collections.abc import Callable, Sequence
from functools import cached_property
from threading import RLock
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import select

from paretoboard.algorithms.registry import is_baseline
from paretoboard.analysis.front import Front
from paretoboard.errors import ENVIRONMENT_CHANGED, ConflictError, NotFoundError
from paretoboard.formats.front_writers import StoredPoint
from paretoboard.policies.mixture import Mixture
from paretoboard.policies.voted import decode_vote, describe_vote
from paretoboard.services.archive_records import decode_episode_returns
from paretoboard.storage.database import Database
from paretoboard.storage.imported import load_imported_points, make_point_id, parse_point_id
from paretoboard.storage.models import PolicyRow, Run

T = TypeVar("T")
EVALUATION_FIELDS = ("stderr", "episodes", "confirmed", "unconfirmed_reason", "exact")


class LazySequence(Sequence):
    """Builds each item on access, since a front may have millions."""

    def __init__(self, count: int, build_item: Callable[[int], Any]) -> None:
        self._rows = range(count)
        self._build_item = build_item

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: Any) -> Any:
        return self._build_item(self._rows[row])


class StoredFront:
    """The front of one run, or the merged front of several runs of one task. The first run defines the objectives.

    Instances are cached by revision, so `run` and `runs` may be stale in fields that change without a new revision.
    Read the name, tags, status and progress from the database.
    """

    def __init__(self, database: Database, *run_ids: str) -> None:
        self.database = database
        self._cache: dict[Any, Any] = {}
        self._lock = RLock()
        self._run_filter = PolicyRow.run_id.in_(run_ids)
        columns = ("id", "run_id", "value", "conditioning", *EVALUATION_FIELDS)
        with database.read() as session:
            runs_by_id = {run.id: run for run in session.scalars(select(Run).where(Run.id.in_(run_ids)))}
            query = select(*(getattr(PolicyRow, column) for column in columns)).where(self._run_filter)
            self.policies = session.execute(query.order_by(~PolicyRow.confirmed, PolicyRow.id)).all()
            self._imports = load_imported_points(session, [run.id for run in runs_by_id.values() if run.imported])
        if missing_ids := [run_id for run_id in run_ids if run_id not in runs_by_id]:
            raise NotFoundError("run_id", f"there is no run {missing_ids[0]}")
        self.runs = [runs_by_id[run_id] for run_id in run_ids]
        self.run = self.runs[0]
        self.merged = len(run_ids) > 1
        self.revision = sum(run.revision for run in self.runs)

        # Before sorting, the policies come first, then each import's rows.
        run_indices = {run_id: index for index, run_id in enumerate(run_ids)}
        blocks = [np.array([policy.value for policy in self.policies]).reshape(-1, len(self.run.objectives))]
        run_index_blocks = [[run_indices[policy.run_id] for policy in self.policies]]
        self._offsets: dict[str, int] = {}  # by imported run: the unsorted index of its first row
        for run_id, rows in self._imports.items():
            self._offsets[run_id] = sum(map(len, blocks))
            run = runs_by_id[run_id]
            blocks.append(rows.values * [-1 if name in run.minimised else 1 for name in run.objectives])
            run_index_blocks.append([run_indices[run_id]] * len(rows.values))
        values = np.vstack(blocks)
        self._order = np.lexsort(values.T[:3][::-1])
        self._run_indices = np.concatenate(run_index_blocks).astype(np.int32)[self._order]
        self.front = Front(values[self._order], self.run.objectives, self.run.minimised)
        self.ids = LazySequence(len(values), self._get_id)
        self.points = LazySequence(len(values), self._get_point)

    def _get_id(self, row: int) -> str:
        index = self._order.item(row)
        if index < len(self.policies):
            return self.policies[index].id
        run_id = self.runs[self._run_indices[row]].id
        return make_point_id(run_id, index - self._offsets[run_id])

    def _get_point(self, row: int) -> StoredPoint:
        return self.get_points(np.array([row]))[0]

    def get_points(self, rows: np.ndarray) -> list[StoredPoint]:
        values = self.front.to_display_values(self.front.values[rows])
        return list(map(self._build_point, self._order[rows].tolist(), self._run_indices[rows].tolist(), values))

    def _build_point(self, index: int, run_index: int, value: list[float]) -> StoredPoint:
        run = self.runs[run_index]
        if index >= len(self.policies):
            run_id = run.id
            row = index - self._offsets[run_id]
            return StoredPoint(make_point_id(run_id, row), run_id, value, labels=self._imports[run_id].get_labels(row))
        policy = self.policies[index]
        title = describe_vote(decode_vote(policy.conditioning), run.objectives) if run.algorithm == "voting" else None
        weights = policy.conditioning if _is_weighted(run) else None
        evaluation = {field: getattr(policy, field) for field in EVALUATION_FIELDS}
        if run.fingerprint != self._latest_fingerprint:
            evaluation |= {"confirmed": False, "exact": False, "unconfirmed_reason": ENVIRONMENT_CHANGED}
        return StoredPoint(policy.id, run.id, value, **evaluation, runnable=True, title=title, trained_for=weights)

    @cached_property
    def _latest_fingerprint(self) -> str | None:
        """The plugin fingerprint of the newest evaluated run. Other runs in a merged front may predate it."""
        evaluated = [run for run in self.runs if not run.imported and run.policy_count] or self.runs
        return max(evaluated, key=lambda run: run.queued_at or run.created_at).fingerprint

    @property
    def label_names(self) -> list[str]:
        return list(dict.fromkeys(name for rows in self._imports.values() for name in rows.label_names))

    @cached_property
    def rows_as_stored(self) -> np.ndarray:
        """The front's row indices in storage order, which for an import is the order of its file."""
        return self._order.argsort()

    @cached_property
    def reference_point(self) -> np.ndarray:
        """The element-wise minimum of the runs' reference points, or zeros if none has one."""
        points = [run.reference_point for run in self.runs if run.reference_point]
        return np.min(points, axis=0) if points else np.zeros(self.front.objective_count)

    @cached_property
    def typical_error(self) -> np.ndarray:
        """The median standard error of each objective over the policies."""
        errors = [policy.stderr for policy in self.policies if policy.stderr]
        return np.median(errors, axis=0) if errors else np.zeros(self.front.objective_count)

    def get_run_values(self, run: Run) -> np.ndarray:
        return self.front.values[self._run_indices == [stored_run.id for stored_run in self.runs].index(run.id)]

    def get_trained_weights(self, runs: list[Run]) -> np.ndarray:
        """Returns the weights that the baselines among `runs` trained for; shape (trainings, objectives)."""
        weighted_run_ids = {run.id for run in runs if _is_weighted(run)}
        trainings = {
            (policy.run_id, *policy.conditioning) for policy in self.policies if policy.run_id in weighted_run_ids
        }
        return np.array(sorted(weights for _, *weights in trainings)).reshape(-1, self.front.objective_count)

    def memoize(self, key: Any, compute: Callable[[], T]) -> T:
        """Caches `compute()` under `key`. The result must depend only on this revision."""
        with self._lock:
            if key not in self._cache:
                self._cache[key] = compute()
            return self._cache[key]

    def require_front(self) -> Front:
        if not self.ids:
            raise ConflictError("run_id", "the run has no policies, or none yet")
        return self.front

    @cached_property
    def _policy_indices(self) -> dict[str, int]:
        return {policy.id: index for index, policy in enumerate(self.policies)}

    def get_row(self, policy_id: str, field: str = "policy_id") -> int:
        index = self._policy_indices.get(policy_id)
        run_id, imported_row = parse_point_id(policy_id) or ("", 0)
        if run_id in self._imports and imported_row < len(self._imports[run_id].values):
            index = self._offsets[run_id] + imported_row
        if index is None:
            raise NotFoundError(field, f"the run has no policy {policy_id}")
        return int(self.rows_as_stored[index])

    def get_ids(self, rows: Any) -> list[str]:
        return [self._get_id(row) for row in rows]

    def resolve_mixture(self, policy_id: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the row indices and probabilities of the components of `policy_id`, a policy or a mixture."""
        mixture = Mixture.parse(policy_id)
        return np.array([self.get_row(component_id) for component_id in mixture.policy_ids]), mixture.probabilities

    def load_episode_returns(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the concatenated episode returns, shape (episodes, objectives), and each row's episode count."""
        return self.memoize("returns", self._load_returns)

    def _load_returns(self) -> tuple[np.ndarray, np.ndarray]:
        query = select(PolicyRow.id, PolicyRow.returns).where(self._run_filter, PolicyRow.episodes > 1)
        with self.database.read() as session:
            returns_by_row = {
                self.get_row(policy_id): decode_episode_returns(data)
                for policy_id, data in session.execute(query)
                if policy_id in self._policy_indices
            }
        counts = np.ones(len(self.ids), dtype=np.int64)
        counts[list(returns_by_row)] = [len(episodes) for episodes in returns_by_row.values()]
        returns = np.repeat(self.front.values, counts, axis=0)
        end_indices = counts.cumsum()
        for row, episodes in returns_by_row.items():
            returns[end_indices[row] - len(episodes) : end_indices[row]] = episodes
        return returns, counts


def _is_weighted(run: Run) -> bool:
    return is_baseline(run) and not run.settings.get("utility")

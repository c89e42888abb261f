"""Uploaded tables of transitions, which are listed with the catalogue's environments."""

from functools import lru_cache

from sqlalchemy import select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from paretoboard.environments.catalogue import get_available_spec
from paretoboard.environments.specs import EnvironmentSpec
from paretoboard.environments.tabular_mdp import TabularMDP, is_uploaded_table
from paretoboard.errors import ConflictError, InputError, NotFoundError
from paretoboard.storage.disk_space import free_space_on_commit
from paretoboard.storage.models import Run, TabularMDPRow

_parse_mdp = lru_cache(2)(TabularMDP)  # a study loads the same one for each run


def add_tabular_mdp(session: Session, mdp: TabularMDP, title: str, gamma: float) -> EnvironmentSpec:
    """An upsert: uploading the same table again updates its title and gamma."""
    spec = EnvironmentSpec.from_mdp(mdp, title, gamma)
    summary = spec.model_dump(include={"description", "objectives", "units"})
    columns = {"title": title, "gamma": gamma, "summary": summary}
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    insert = dialect.insert(TabularMDPRow).values(id=mdp.id, data=mdp.data, **columns)
    session.execute(insert.on_conflict_do_update(index_elements=[TabularMDPRow.id], set_=columns))
    return spec


def find_environment_spec(session: Session, environment: str) -> EnvironmentSpec:
    if not is_uploaded_table(environment):
        return get_available_spec(environment)
    row = session.get(TabularMDPRow, environment)
    if row is None:
        raise InputError("environment", f"there is no uploaded table {environment}")
    return EnvironmentSpec.from_mdp(_parse_mdp(row.data), row.title, row.gamma)


def list_tabular_mdps(session: Session) -> list[EnvironmentSpec]:
    """Does not load their transition data."""
    rows = session.scalars(select(TabularMDPRow).order_by(TabularMDPRow.created_at.desc()))
    return [EnvironmentSpec(id=row.id, title=row.title, gamma=row.gamma, **row.summary) for row in rows]


def delete_tabular_mdp(session: Session, environment: str) -> None:
    row = session.get(TabularMDPRow, environment, with_for_update=True)
    if row is None:
        raise NotFoundError("environment_id", f"there is no uploaded table {environment}")
    if run_id := session.scalar(select(Run.id).where(Run.environment == environment).limit(1)):
        raise ConflictError("environment_id", f"run {run_id} needs this table; delete its runs first")
    free_space_on_commit(session)
    session.delete(row)

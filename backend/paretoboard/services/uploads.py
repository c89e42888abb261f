"""Stores an uploaded transition table as a tabular MDP environment."""

from pydantic import Field

from paretoboard.formats.run_fields import Name
from paretoboard.formats.tables.reading import read_table
from paretoboard.formats.tables.transitions import TransitionOptions, build_tabular_mdp
from paretoboard.services.imports import derive_title
from paretoboard.storage.database import get_shared_database
from paretoboard.storage.tabular_mdps import add_tabular_mdp


class UploadOptions(TransitionOptions):
    name: Name | None = None
    gamma: float = Field(0.99, gt=0, le=1)
    """The discount of its runs, unless they set another."""


def upload_tabular_mdp(database_url: str, data: bytes, file_name: str | None, options: UploadOptions) -> str:
    """Stores the transition table in `data`, and returns the environment's id."""
    mdp = build_tabular_mdp(read_table(data), options)
    with get_shared_database(database_url).write() as session:
        return add_tabular_mdp(session, mdp, options.name or derive_title(file_name), options.gamma).id

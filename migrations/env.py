"""Alembic's entry point. `Database.migrate` supplies the connection, inside a transaction that holds the lock."""

from alembic import context

from paretoboard.config import Config
from paretoboard.storage.database import create_database_engine
from paretoboard.storage.models import Base

# The `alembic` command, used to draft a migration, supplies no connection and has no `Config` yet.
connection = context.config.attributes.get("connection") or create_database_engine(Config().store_url).connect()
context.configure(connection=connection, target_metadata=Base.metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()

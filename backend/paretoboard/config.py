"""Settings of an installation, from `PARETOBOARD_*` variables and command-line options."""

import re
from pathlib import Path
from urllib.parse import quote

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Config(BaseSettings):
    """Built once, by the command, and passed down. Child processes get it as an argument."""

    model_config = SettingsConfigDict(env_prefix="PARETOBOARD_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path.home() / ".paretoboard"
    database_url: str | None = None
    token: str = ""  # comma-separated
    read_token: str = ""  # comma-separated; these may only read and act
    max_memory_mb: int | None = Field(None, ge=1)  # resident memory of one job; None is half the machine's
    stall_seconds: float = Field(900, gt=0)  # timeout between a job's progress reports
    heartbeat_timeout_seconds: float = Field(15, ge=5)  # after which a worker's runs are requeued
    plugins: str = ""  # comma-separated modules and Python files

    @property
    def plugin_list(self) -> list[str]:
        return _split_commas(self.plugins)

    @property
    def full_tokens(self) -> list[str]:
        return _split_commas(self.token)

    @property
    def read_tokens(self) -> list[str]:
        return _split_commas(self.read_token)

    @property
    def auth_required(self) -> bool:
        return bool(self.full_tokens or self.read_tokens)

    def redact_secrets(self, text: str) -> str:
        """Masks the tokens, the database password and any password in a URL, for an error that users will read."""
        database_passwords = re.findall(r"://[^/:]*:(.*)@", self.database_url or "")
        for secret in filter(None, [*self.full_tokens, *self.read_tokens, *database_passwords]):
            text = text.replace(secret, "***")
        return re.sub(r"(://[^/:\s]*:)[^@\s]+@", r"\1***@", text)

    @property
    def store_url(self) -> str:
        return self._get_database_url("paretoboard.db")

    @property
    def queue_url(self) -> str:
        """On SQLite the queue has a file of its own, so that its polling never blocks the runs' writes."""
        return self._get_database_url("queue.db")

    def _get_database_url(self, sqlite_file_name: str) -> str:
        if self.database_url:
            return re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", self.database_url)
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return f"sqlite:///{quote(str(self.data_dir.resolve() / sqlite_file_name))}"


def _split_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def get_bundled_directory(name: str) -> Path:
    """`frontend` or `migrations`: beside the backend in a checkout, inside the package in a wheel."""
    package = Path(__file__).parent
    return (package.parents[1] if package.parent.name == "backend" else package / "bundled") / name

"""Logging to standard error. A message or a traceback may hold users' text, which must not control a terminal."""

import logging

from paretoboard.formats.control_characters import escape_control_characters

LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


class EscapingFormatter(logging.Formatter):
    """Keeps the line breaks of a traceback."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(escape_control_characters, super().format(record).split("\n")))


def configure_logging() -> None:
    """Call once in each process."""
    handler = logging.StreamHandler()
    handler.setFormatter(EscapingFormatter(LOG_FORMAT))
    logging.basicConfig(handlers=[handler])

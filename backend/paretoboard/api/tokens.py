"""Maps tokens to roles, and throttles guessing."""

import secrets
from typing import Literal

from cachetools import TTLCache

from paretoboard.config import Config
from paretoboard.errors import BusyError

Role = Literal["full", "read"]
MIN_UNTHROTTLED_LENGTH = 20  # characters. Longer tokens are always checked, so that nobody can lock their owners out
MAX_GUESSES = 60  # distinct invalid tokens per minute, from all clients together


class Tokens:
    """Not thread-safe: call it only on the event loop."""

    def __init__(self, config: Config) -> None:
        self.required = config.auth_required
        self._tokens_by_role: dict[Role, list[str]] = {"full": config.full_tokens, "read": config.read_tokens}
        self._failed_tokens: TTLCache[str, None] = TTLCache(MAX_GUESSES, ttl=60)

    def get_role(self, token: str) -> Role | None:
        is_throttled = 0 < len(token) < MIN_UNTHROTTLED_LENGTH
        if is_throttled and len(self._failed_tokens) >= MAX_GUESSES:
            raise BusyError(
                "authorization",
                f"{MAX_GUESSES} wrong tokens came within a minute, "
                f"so those under {MIN_UNTHROTTLED_LENGTH} characters must wait",
            )
        encoded_token = token.encode(errors="replace")
        for role, valid_tokens in self._tokens_by_role.items():
            if any(secrets.compare_digest(encoded_token, valid_token.encode()) for valid_token in valid_tokens):
                return role
        if is_throttled:
            self._failed_tokens[token] = None
        return None

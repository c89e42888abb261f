"""Escapes control characters in user input, for terminals and XML. Imports only the standard library."""

import re

_LINE_BREAKS_AND_TABS = re.compile(r"[\t\n\r]+")
# C0, DEL and C1; line separators; bidirectional overrides and isolates; surrogates; the noncharacters that XML forbids.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_control_characters(text: str) -> str:
    """Returns one line, with each control character spelled as a JSON escape. Compact JSON keeps its meaning."""
    line = _LINE_BREAKS_AND_TABS.sub(" ", text)
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)

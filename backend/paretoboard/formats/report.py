"""The template of the decision report: a self-contained HTML page with no scripts or external resources."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, Template


@cache
def load_report_template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["figure"] = lambda number: f"{number:,.0f}" if 1e4 <= abs(number) < 1e9 else f"{number:.4g}"
    return environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))

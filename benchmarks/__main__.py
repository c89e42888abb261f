"""`python -m benchmarks [SUITE ...]`. Results are kept in .bench-cache; delete `ours` there to measure a change."""

import sys
from importlib import import_module

SUITES = [
    "versus_peer",
    "resources",
    "gathering",
    "catalogue",
    "baselines",
    "versus_sb3",
    "world_models",
    "resuming",
    "voting",
    "questions",
    "workbench",
    "interfaces",
    "listing",
    "importing",
    "team",
]

for suite in sys.argv[1:] or SUITES:
    if suite not in SUITES:
        sys.exit(f"unknown suite {suite}; the choices are: {', '.join(SUITES)}")
    import_module(f"benchmarks.{suite}").print_report()

"""`paretoboard check` in a child process, so that an exit, a crash or a hang becomes a finding."""

from paretoboard.config import Config
from paretoboard.environments import checking
from paretoboard.environments.catalogue import get_available_spec
from paretoboard.environments.checking import Finding
from paretoboard.environments.specs import EnvironmentSpec
from paretoboard.errors import ProcessCallError
from paretoboard.jobs.processes import ProcessPool


def check_environment(config: Config, spec: EnvironmentSpec) -> list[Finding]:
    if spec.fault:
        return [Finding("error", spec.fault)]
    try:
        return ProcessPool(config, 1, "environment", reuse=False).call(config.stall_seconds, _run_checks_by_id, spec.id)
    except ProcessCallError as error:
        return [Finding("error", error.cause)]


def _run_checks_by_id(environment: str) -> list[Finding]:
    return checking.run_checks(get_available_spec(environment))

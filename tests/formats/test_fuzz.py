import subprocess
import sys

import pytest

from tests.live import make_clean_environment


@pytest.mark.slow
@pytest.mark.parametrize("target", ["front", "transitions", "formula"])
def test_mutated_input_is_parsed_or_rejected_within_the_resource_limits(target):
    command = [sys.executable, "-m", "tests.formats.fuzz", target, "1000"]
    assert 20 < int(subprocess.check_output(command, env=make_clean_environment(OPENBLAS_NUM_THREADS="1"))) < 980

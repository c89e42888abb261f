import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import LiveServer

ROOT = Path(__file__).parents[1]


def test_the_wheel_trains_selects_and_acts_outside_the_checkout(tmp_path):
    site_packages = tmp_path / "site"
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site_packages]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
    (site_packages / "paretoboard/bundled/frontend/index.html").write_text("from the wheel")
    with LiveServer(tmp_path, PYTHONPATH=str(site_packages)) as live:
        run = live.train_run("deep-sea-treasure-v0")
        choice = live.select_policy(run, [1, 1])
        assert live.run_episode(run, f"/policies/{choice['policy_id']}/act") == pytest.approx(choice["value"])
        assert live.http.get(live.url).text == "from the wheel"
        assert live.http.get(f"{live.url}/static/js/main.js").headers["content-type"].startswith("text/javascript")

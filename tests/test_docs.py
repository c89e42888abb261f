import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def read_example(language, page="api"):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)[1]


def test_the_shell_example_runs(server):
    script = read_example("sh").replace("http://127.0.0.1:8000", server.url)
    assert json.loads(subprocess.check_output(["bash", "-e", "-c", script]))["action"] == 1


def test_the_json_example_selects_a_mixture(server, space_traders_run):
    selection = server.post(f"/runs/{space_traders_run['id']}/select", json.loads(read_example("json")))
    assert selection["policy_id"].startswith("mix-")


def test_the_clients_example_runs(server, tmp_path):
    script = read_example("python", "files").replace("http://127.0.0.1:8000", server.url)
    assert "19.77" in subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)


def test_every_link_target_and_anchor_exists():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page, anchor)

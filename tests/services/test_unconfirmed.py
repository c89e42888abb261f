"""Every interface marks an unconfirmed value with its reason, and says "exact" only of an exact one."""

import csv
import io
import json
from types import SimpleNamespace
from xml.etree import ElementTree

import onnx
import pytest

import paretoboard
from paretoboard.cli.printing import print_comparison
from paretoboard.services.comparison import compare_runs
from paretoboard.services.reliability import describe_unconfirmed
from paretoboard.services.stored_front import StoredFront
from tests.stored import DRIFT_REASON, invoke_command, restore_network_run, store_evaluation


@pytest.fixture(scope="module")
def run(server):
    """A finished run whose fastest policy is unconfirmed."""
    run_id, (unconfirmed, constant, noisy, other_exact, exact) = restore_network_run(server.database)
    store_evaluation(server.database, unconfirmed, DRIFT_REASON, value=[0.7, -1.0], stderr=[0.5, 0.25], episodes=3)
    store_evaluation(server.database, constant, value=[5.0, -3.0], stderr=[0.0, 0.0], episodes=200)
    store_evaluation(server.database, noisy, value=[8.0, -5.0], stderr=[0.1, 0.0], episodes=1500)
    store_evaluation(server.database, other_exact, value=[10.0, -7.0], exact=True)
    store_evaluation(server.database, exact, value=[11.0, -9.0], exact=True)
    yield SimpleNamespace(id=run_id, unconfirmed=unconfirmed, constant=constant, noisy=noisy, exact=exact)
    server.request("DELETE", f"/runs/{run_id}")


def test_show_marks_each_row_and_gives_the_reason(server, run):
    output = invoke_command(server.data_dir, "show", run.id)
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in output.splitlines() if line.strip()}
    assert rows[run.unconfirmed] == "*1 0.7 ± 0.5 -1 ± 0.25 yes 3 episodes"
    assert rows["*1"] == f"Unconfirmed: {DRIFT_REASON}."
    assert rows[run.constant].endswith("yes no variation in 200 episodes")
    assert rows[run.noisy].endswith("yes 1,500 episodes")
    assert rows[run.exact].endswith("yes exact")
    assert (output.count("*1"), output.count("exact")) == (2, 2)


def test_select_marks_a_policy_and_a_mixture_that_contains_it(server, run):
    def run_select_command(*options):
        return invoke_command(server.data_dir, "select", run.id, *options).strip()

    values = "treasure 0.7 ± 0.5, time -1 ± 0.25"
    assert (
        run_select_command("--weights", "0,1")
        == f"{run.unconfirmed}: {values} (3 episodes; unconfirmed: {DRIFT_REASON})"
    )
    assert run_select_command("--weights", "0,1", "--at-least", "treasure=2", "--mixtures").endswith(
        f" (unconfirmed: {DRIFT_REASON})"
    )
    assert run_select_command("--weights", "1,0").endswith(" (exact)")


def test_a_summary_counts_the_most_frequent_reasons_of_the_given_runs(server, run):
    other_id, policy_ids = restore_network_run(server.database)
    for index, policy_id in enumerate(policy_ids):
        store_evaluation(server.database, policy_id, f"reason {index}")
    stored = StoredFront(server.database, run.id, other_id)
    assert describe_unconfirmed(stored, stored.runs[:1]) == [f"Unconfirmed, 1 of 5 policies: {DRIFT_REASON}."]
    assert describe_unconfirmed(stored)[3:] == ["Unconfirmed, 3 of 10 policies: other reasons."]
    server.request("DELETE", f"/runs/{other_id}")


def test_the_client_and_policy_files_carry_the_evaluation(server, run, tmp_path):
    with paretoboard.Client(server.url) as client:
        front, selection = client.front(run.id), client.select(run.id, [0, 1])
        single, mixture, exact = (
            paretoboard.load_policy(client.download(policy_id, tmp_path / "policy"))
            for policy_id in (run.unconfirmed, f"mix-{run.constant}_1-{run.unconfirmed}_1", run.exact)
        )
    assert (front.confirmed.tolist(), front.unconfirmed_reasons) == ([False] + [True] * 4, [DRIFT_REASON] + [None] * 4)
    assert (front.exact.tolist(), front.episodes.tolist()[:3]) == ([False] * 3 + [True] * 2, [3, 200, 1500])
    for result, stderr in [(selection, [0.5, 0.25]), (single, [0.5, 0.25]), (mixture, [0.25, 0.125])]:
        assert (result.confirmed, result.unconfirmed_reason, result.stderr.tolist()) == (False, DRIFT_REASON, stderr)
    assert (exact.confirmed, exact.unconfirmed_reason, exact.exact, single.exact) == (True, None, True, False)
    expected = {"confirmed": False, "unconfirmed_reason": DRIFT_REASON, "stderr": [0.5, 0.25], "exact": False}
    assert json.loads(json.dumps(single.metadata)).items() >= expected.items()


def test_exported_fronts_and_archives_carry_the_reason_and_import_back(server, run):
    files = {kind: server.download(f"/runs/{run.id}/front.{kind}") for kind in ("csv", "json")}
    rows = list(csv.DictReader(io.StringIO(files["csv"].decode("utf-8-sig"))))
    cells = [(row["exact"], row["confirmed"], row["unconfirmed_reason"]) for row in rows]
    assert (cells[0], cells[1], cells[-1]) == (
        ("False", "False", DRIFT_REASON),
        ("False", "True", ""),
        ("True", "True", ""),
    )
    points = json.loads(files["json"])["points"]
    assert [point["unconfirmed_reason"] for point in points] == [DRIFT_REASON] + [None] * 4
    for content in files.values():
        imported = server.upload("/imports", content)
        assert imported["objectives"] == ["treasure", "time"]
        assert [point["value"] for point in server.get_points(imported)] == [point["value"] for point in points]
    restored = server.upload("/archives", server.download(f"/runs/{run.id}/archive"))
    assert server.get_points(restored)[0]["unconfirmed_reason"] == DRIFT_REASON
    server.request("DELETE", f"/runs/{restored['id']}")


def test_a_plot_marks_unconfirmed_points_and_gives_the_reason(server, run, deep_sea_run):
    def get_texts(path):
        return {text.strip() for text in ElementTree.fromstring(server.download(path)).itertext()}

    expected = {
        "Best for some weights, unconfirmed",
        "Chosen, unconfirmed",
        f"Unconfirmed, 1 of 5 policies: {DRIFT_REASON}.",
    }
    assert get_texts(f"/runs/{run.id}/plot.svg?policy_id={run.unconfirmed}") >= expected
    assert "nconfirmed" not in str(get_texts(f"/runs/{deep_sea_run['id']}/plot.svg"))


def test_the_report_marks_the_choice_and_its_alternatives(server, run):
    def get_report(policy_id):
        request = {"utility": {"kind": "linear"}, "policy_id": policy_id}
        return server.http.post(f"/runs/{run.id}/report", json=request).text

    assert f"These values are unconfirmed: {DRIFT_REASON}." in get_report(run.unconfirmed)
    assert f"These values are unconfirmed: {DRIFT_REASON}." in get_report(f"mix-{run.constant}_1-{run.unconfirmed}_1")
    neighbour_report = get_report(run.constant)
    assert "These values are unconfirmed" not in neighbour_report
    assert f"Unconfirmed: {DRIFT_REASON}." in neighbour_report
    assert "Evaluation: no variation in 200 episodes." in neighbour_report
    assert "Evaluation: exact." in get_report(run.exact)


def test_onnx_metadata_has_the_reason(server, run):
    model = onnx.load_model_from_string(server.download(f"/policies/{run.unconfirmed}/onnx"))
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert (metadata["confirmed"], metadata["unconfirmed_reason"], metadata["stderr"]) == (
        False,
        DRIFT_REASON,
        [0.5, 0.25],
    )


def test_a_study_prints_which_algorithms_have_unconfirmed_values(server, run, capsys):
    stored = StoredFront(server.database, run.id)
    print_comparison(SimpleNamespace(id="id", name="name"), stored.runs, compare_runs(stored, stored.runs))
    assert f"conditioned-ppo: Unconfirmed, 1 of 5 policies: {DRIFT_REASON}." in " ".join(
        capsys.readouterr().out.split()
    )

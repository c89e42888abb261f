"""Analysis of imported fronts, and export-import round trips."""

import base64
import csv
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

FARMS_CSV = "seed,cost,yield,farm\n1,1,5,north\n2,2,7,=1+1\n3,3,6,south\n"


@pytest.fixture(scope="module")
def farms_run(server):
    return server.upload("/imports", FARMS_CSV, minimize="cost", name="<b>Farms</b>")


def test_a_minimized_objective_keeps_its_sign_and_reverses_dominance(server, farms_run):
    front = server.get(f"/runs/{farms_run['id']}/front")
    assert (farms_run["status"], farms_run["gamma"], farms_run["origin"]["notes"]) == (
        "succeeded",
        None,
        ["Kept as labels, though numeric: seed."],
    )
    assert [(objective["name"], objective["direction"]) for objective in front["objectives"]] == [
        ("cost", "min"),
        ("yield", "max"),
    ]
    points_by_farm = {point["labels"]["farm"]: (point["value"], point["pareto"]) for point in front["points"]}
    assert points_by_farm == {"north": ([1, 5], True), "=1+1": ([2, 7], True), "south": ([3, 6], False)}
    reference_cost, reference_yield = front["metrics"]["reference_point"]
    assert front["metrics"]["hypervolume"] == pytest.approx(
        (reference_cost - 1) * (5 - reference_yield) + (reference_cost - 2) * 2
    )


@pytest.mark.parametrize(
    ("preference", "expected_value"),
    [
        ({"utility": {"kind": "linear", "weights": [1, 0]}}, [1, 5]),
        (
            {"utility": {"kind": "linear", "weights": [0, 1]}, "constraints": [{"objective": "cost", "max": 1.5}]},
            [1, 5],
        ),
        (
            {
                "utility": {"kind": "linear", "weights": [0, 1]},
                "constraints": [{"objective": "cost", "max": 1.5}],
                "mixtures": True,
            },
            [1.5, 6],
        ),
        ({"utility": {"kind": "linear"}, "constraints": [{"objective": "cost", "min": 2.5}]}, [3, 6]),
        ({"utility": {"kind": "reference-point", "reference": [2, 7]}}, [2, 7]),
        ({"utility": {"kind": "lexicographic", "thresholds": {"cost": 2}}}, [2, 7]),
        ({"utility": {"kind": "formula", "formula": "0 - cost"}}, [1, 5]),
        ({"utility": {"kind": "formula", "formula": "yield / cost"}}, [1, 5]),
        ({"utility": {"kind": "formula", "formula": "cost", "normalised": True}}, [1, 5]),
    ],
)
def test_preferences_use_each_objectives_original_sign(server, farms_run, preference, expected_value):
    assert server.post(f"/runs/{farms_run['id']}/select", preference)["value"] == pytest.approx(expected_value)


def test_an_import_supports_analysis_but_rejects_acting_and_training(server, farms_run):
    path = f"/runs/{farms_run['id']}"
    choice = server.select_policy(farms_run, [1, 0])
    explanation = server.post(f"{path}/explain", {"utility": {"kind": "linear", "weights": [1, 0]}})
    assert explanation["neighbours"][0]["change"] == [1, 2]
    assert server.post(f"{path}/question", {})["question"]
    assert (
        len(server.get(f"{path}/regions")["items"]) == server.get(f"{path}/indicators")["current"]["cardinality"] == 2
    )
    assert "cost at most 0.5; the closest is 1" in str(
        server.post(f"{path}/select", {"utility": {"kind": "min"}, "constraints": [{"objective": 0, "max": 0.5}]}, 422)
    )
    saved = server.post("/choices", {"name": "a farm", "policy_id": choice["policy_id"]})
    assert saved["value"] == [1, 5]
    server.request("DELETE", path, status=409)
    for route in (f"/policies/{choice['policy_id']}/act", f"/choices/{saved['id']}/act"):
        assert "no policy to run" in str(server.post(route, {"observation": 0}, 409))
    for route in ("continue", "clone"):
        server.post(f"{path}/{route}", status=409)


def test_a_preview_stores_nothing_and_reports_the_invalid_row(server):
    run_count = server.get("/runs")["total"]
    preview = server.upload("/imports/preview", FARMS_CSV + "4,,1,east\n", 200, minimize="all")
    assert [(column["name"], column["objective"], column["minimize"]) for column in preview["columns"]][:2] == [
        ("seed", False, False),
        ("cost", True, True),
    ]
    assert "row 5" in preview["problem"]
    assert "row 5" in str(server.upload("/imports", FARMS_CSV + "4,,1,east\n", 422))
    assert server.get("/runs")["total"] == run_count


@pytest.mark.parametrize("extension", ["csv", "json"])
def test_an_exported_front_round_trips(server, space_traders_run, extension):
    special_characters_run = server.upload(
        "/imports", '=cmd(),"b, é [kg] (minimise)",note\n0.1,-1e-20,@x\n-3,2,\'=y\n1,7,-5\n', minimize='"b, é"'
    )
    for run in (special_characters_run, space_traders_run):
        file = server.download(f"/runs/{run['id']}/front.{extension}")
        original, imported = (
            server.get(f"/runs/{source_run['id']}/front") for source_run in (run, server.upload("/imports", file))
        )
        assert imported["objectives"] == original["objectives"]
        for original_point, imported_point in zip(original["points"], imported["points"], strict=True):
            assert imported_point["value"] == original_point["value"]
            assert imported_point["labels"].items() >= original_point["labels"].items()


def test_no_exported_cell_is_a_formula_in_a_spreadsheet(server):
    run = server.upload("/imports", "=a,+b,note\n1,-2,=HYPERLINK(1)\n2,-3,-1+1\n")
    header, *rows = csv.reader(io.StringIO(server.download(f"/runs/{run['id']}/front.csv").decode("utf-8-sig")))
    assert (header[:2], [row[-1] for row in rows], rows[0][1]) == (
        ["'=a (maximise)", "'+b (maximise)"],
        ["'=HYPERLINK(1)", "'-1+1"],
        "-2.0",
    )


def test_an_import_joins_a_study_only_with_compatible_runs(server, deep_sea_run):
    imported_run = server.upload("/imports", "treasure,time\n0.7,1\n30,40\n", minimize="time", name="theirs")
    study = server.post("/studies", {"run_ids": [imported_run["id"], deep_sea_run["id"]]})
    comparison = server.get(f"/studies/{study['id']}/comparison")
    assert [group["label"] for group in comparison["groups"]] == ["pareto-planner", "theirs"]
    assert "It minimises time, which is negated here" in comparison["caveats"][0]
    selection = server.post(f"/studies/{study['id']}/select", {"utility": {"kind": "linear", "weights": [1, 0]}})
    assert (selection["run_id"], selection["value"]) == (imported_run["id"], [30, -40])
    for text, options, reason in [
        ("time,treasure\n1,2\n", {}, "in that order"),
        ("a,b\n1,2\n", {"gamma": 0.9}, "gamma 0.9"),
    ]:
        incompatible_run = server.upload("/imports", text, **options)
        assert reason in str(server.post("/studies", {"run_ids": [deep_sea_run["id"], incompatible_run["id"]]}, 409))


def test_selection_covers_points_beyond_the_listing_limit_with_sixteen_objectives(server):
    file = io.BytesIO()
    np.save(file, values := np.random.default_rng(0).normal(size=(15_000, 16)))
    run = server.upload("/imports", file.getvalue())
    front = server.get(f"/runs/{run['id']}/front?limit=100")
    assert (front["total"], len(front["points"]), front["metrics"]["ccs_exact"]) == (15_000, 100, False)
    assert server.select_policy(run, [1] * 16)["value"] == values[values.sum(axis=1).argmax()].tolist()


def test_plots_and_the_report_escape_names(server, farms_run, deep_sea_run):
    assert "<b>Farms</b>" in "".join(
        ElementTree.fromstring(server.download(f"/runs/{farms_run['id']}/plot.svg")).itertext()
    )
    assert Image.open(io.BytesIO(server.download(f"/runs/{deep_sea_run['id']}/plot.png?x=time&y=treasure"))).size == (
        1600,
        1000,
    )
    request = {
        "utility": {"kind": "linear", "weights": [0, 1]},
        "constraints": [{"objective": "cost", "max": 2}],
        "note": "<script>",
    }
    page = server.http.post(f"/runs/{farms_run['id']}/report", json=request).text
    assert all(text in page for text in ("&lt;b&gt;Farms", "&lt;script&gt;", "farm: =1+1", "cost at most 2"))
    (source,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert b"Chosen" in base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))

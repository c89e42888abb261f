"""Tabular MDPs that are uploaded as transition tables."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paretoboard.analysis.indicators import compute_maximum_utility_loss
from paretoboard.environments.specs import EnvironmentSpec
from paretoboard.environments.tabular_mdp import is_uploaded_table
from paretoboard.errors import InputError
from paretoboard.formats.tables.reading import read_table
from paretoboard.formats.tables.transitions import TransitionOptions, build_tabular_mdp
from tests.formats.conftest import EXAMPLES
from tests.toys import get_front_values, train_on_task

COMMUTE_CSV = (EXAMPLES / "commute.csv").read_text()
EXPECTED_FRONT = [[-45, 0], [-8 - 22 - 15 / 9, -3], [-20.6, -10.8], [-20, -25]]


def make_table_task(text, gamma=1.0, **options):
    return EnvironmentSpec.from_mdp(
        build_tabular_mdp(read_table(text.encode()), TransitionOptions(**options)), "", gamma
    ).make_task({})


def add_start_and_terminal_columns(text):
    header, *rows = text.splitlines()
    return "\n".join(
        [header + ",Start,Terminal", *(f"{row},{int(row.startswith('home'))},{'office' in row}" for row in rows[::-1])]
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (COMMUTE_CSV, {"terminal": "office"}),
        (
            "My way to work\n\n" + COMMUTE_CSV.replace(",", ";").replace(".", ",").replace("next state", "Next_State"),
            {"terminal": "Office"},
        ),
        (COMMUTE_CSV + "office,stay,office,1,0,0\n", {"terminal": "office", "start": "home"}),
        (
            COMMUTE_CSV.replace(",1,", ",100%,")
            .replace("0.7", "70%")
            .replace("0.3", "30%")
            .replace("0.9", "90%")
            .replace("0.1", "10%"),
            {"terminal": "office"},
        ),
        (add_start_and_terminal_columns(COMMUTE_CSV), {}),
        (
            COMMUTE_CSV.replace("home,cycle,office", "Home,cycle,OFFICE").replace("\n", ",remark\n"),
            {"terminal": "office"},
        ),
    ],
)
def test_a_table_is_solved_exactly(text, options):
    assert get_front_values(train_on_task(make_table_task(text, **options))) == pytest.approx(
        np.array(EXPECTED_FRONT), abs=1e-9
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.3", "0.2", "rows 3, 4: probabilities of 'drive' in 'home' sum to 0.9"),
        ("0.3", "-0.3", "row 4: probability must be a number from 0 to 1, but is '-0.3'"),
        ("-35", "long", "row 6: time [min] must be a number, but is 'long'"),
        ("-35", "nan", "row 6: "),
        ("walk,station", "walk,staton", "row 5 leads to 'staton', which has no rows"),
        ("jam,wait", "jam,", "action is blank in row 6"),
        ("probability", "likelihood", "no column 'probability'"),
        ("office", "work", "no state 'office'"),
    ],
)
def test_an_error_names_the_row(old, new, message):
    with pytest.raises(InputError) as error_info:
        make_table_task(COMMUTE_CSV.replace(old, new), terminal="office")
    assert message in str(error_info.value)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_the_front_matches_exhaustive_policy_evaluation(seed):
    rng = np.random.default_rng(seed)
    state_count, action_count = 7, 3
    probabilities = rng.dirichlet(np.ones(state_count), (state_count, action_count))
    rewards = rng.normal(size=(state_count, action_count, 2))
    rows = [(*index, probabilities[index], *rewards[index[:2]]) for index in np.ndindex(probabilities.shape)]
    text = "\n".join(["s,a,next,p,x,y", *(",".join(map(str, row)) for row in rows)])
    front_values = get_front_values(train_on_task(make_table_task(text, 0.6, time_limit=45), steps=1))
    policies = np.array(list(product(range(action_count), repeat=state_count)))
    state_indices = np.arange(state_count)
    transitions = probabilities[state_indices, policies]
    policy_values = np.linalg.solve(np.eye(state_count) - 0.6 * transitions, rewards[state_indices, policies])[:, 0]
    assert compute_maximum_utility_loss(front_values, policy_values)[0] < 1e-5
    assert np.abs(front_values[:, None] - policy_values).max(axis=2).min(axis=1).max() < 1e-7


def test_an_uploaded_table_supports_training_acting_studies_and_deletion(server, client):
    environment_id = client.upload_table(EXAMPLES / "commute.csv", terminal="office", gamma=1, name="Commute")
    catalogue_entry = next(entry for entry in server.get("/environments")["items"] if entry["id"] == environment_id)
    assert catalogue_entry["objectives"][1] == {"name": "money", "direction": "max", "unit": "EUR"}
    planner_run = server.train_run(environment_id)
    dqn_run = server.train_run(environment_id, algorithm="conditioned-dqn", max_steps=4_000)
    assert np.array([point["value"] for point in server.get_points(planner_run)]) == pytest.approx(
        np.array(EXPECTED_FRONT)
    )
    assert planner_run["on_table"]
    assert not is_uploaded_table("table-tennis-v0")
    for run in (planner_run, dqn_run):
        policy_id = server.select_policy(run, [0, 1])["policy_id"]
        assert server.post(f"/policies/{policy_id}/act", {"observation": "home"})["action_name"] == "cycle"
        assert server.post(f"/policies/{policy_id}/act", {"observation": "jam"})["action_name"] in ("wait", "toll road")
        assert server.post(f"/policies/{policy_id}/rollout")["running_return"][-1] == [-45, 0]
        server.post(f"/policies/{policy_id}/act", {"observation": "moon"}, 422)
    server.post("/studies", {"run_ids": [planner_run["id"], dqn_run["id"]]}, 201)
    server.request("DELETE", f"/environments/{environment_id}", status=409)
    server.post("/runs/delete", {"run_ids": [planner_run["id"], dqn_run["id"]]})
    server.request("DELETE", f"/environments/{environment_id}", status=204)

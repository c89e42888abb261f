"""The page says how each value was measured, and marks the unconfirmed ones with the reason."""

from playwright.sync_api import expect
from sqlalchemy import update

from paretoboard.storage.models import PolicyRow, Run
from paretoboard.storage.policies import record_policies_changed
from tests.browser.page_actions import click_button, click_point, expect_chosen_policy, open_run

REASON = "its <b>simulator</b> drifts"
UNCONFIRMED = {"confirmed": False, "unconfirmed_reason": REASON, "exact": False}


def update_policy(server, point, **fields):
    with server.database.write() as session:
        session.execute(update(PolicyRow).where(PolicyRow.id == point["policy_id"]).values(**fields))
        record_policies_changed(session, session.get(Run, point["run_id"]))


def test_a_finished_runs_unconfirmed_value_is_marked_in_every_view(page, server):
    run = server.train_run("deep-sea-treasure-v0")
    exact, sampled, unconfirmed = server.get_points(run)[:3]
    update_policy(server, sampled, exact=False, episodes=200, stderr=[0, 0])
    update_policy(server, unconfirmed, **UNCONFIRMED, episodes=3)
    open_run(page, server, run)
    card = page.locator(".card.chosen")
    expect(page.locator(".front")).to_contain_text(f"1 of 10 values. Reason: {REASON}.")
    symbols = page.locator(".front .plot").evaluate(
        "plot => plot.data.filter((t) => t.customdata).map((t) => [t.marker.symbol, t.customdata.length])"
    )
    assert symbols == [["circle-open", 1], ["circle", 9]]

    for point, card_text, row_text in [
        (exact, "Exact", "exact"),
        (sampled, "no variation in 200 episodes", "no variation in 200 episodes"),
        (unconfirmed, f"Unconfirmed: {REASON}.", f"no variation in 3 episodes Unconfirmed: {REASON}."),
    ]:
        click_point(page, *point["value"])
        expect_chosen_policy(page, point)
        expect(card).to_contain_text(card_text)
        expect(page.locator("tr[aria-current=true] .evidence")).to_have_text(row_text)
        assert ("exact" in card.inner_text().lower()) == (point is exact)
        assert ("Unconfirmed" in card.inner_text()) == (point is unconfirmed)
    expect(page.locator(".front .hovertext")).to_contain_text(REASON)

    click_button(page, "Save choice")
    expect(page.get_by_role("dialog")).to_contain_text(REASON)
    page.get_by_label("Name", exact=True).fill("drifting")
    with page.expect_response("**/choices") as response:
        click_button(page, "Save")
    page.get_by_role("link", name="Saved choices").click()
    expect(page.locator(".card", has_text="drifting").locator(".notice")).to_have_text(f"Unconfirmed: {REASON}.")
    server.request("DELETE", f"/choices/{response.value.json()['id']}")

    page.goto(f"{server.url}/#/studies/{server.post('/studies', {'run_ids': [run['id']]})['id']}")
    expect(page.locator(".notice.unconfirmed")).to_contain_text(REASON)
    expect(page.get_by_role("region", name="Quality and cost")).to_contain_text("unconfirmed")
    expect(page.get_by_role("region", name="Fronts")).to_contain_text("Pale points are unconfirmed")


def test_a_finished_voting_run_gives_the_reason_and_does_not_claim_to_be_learning(page, server, voting_run):
    front = server.get(f"/runs/{voting_run['id']}/front")
    front["points"] = [point | UNCONFIRMED for point in front["points"]]
    page.route("**/api/runs/*/front?*", lambda route: route.fulfill(json=front))
    page.goto(f"{server.url}/#/runs/{voting_run['id']}")
    expect(page.get_by_role("region", name="Sources").locator(".notice")).to_have_text(f"Unconfirmed: {REASON}.")
    expect(page.get_by_role("row", name="uniform policy")).to_contain_text(REASON)

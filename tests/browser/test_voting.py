from playwright.sync_api import expect


def test_removing_a_source_changes_the_policy_at_once_and_a_link_keeps_it(page, server, voting_run):
    page.goto(f"{server.url}/#/runs/{voting_run['id']}")
    rewards = page.get_by_role("region", name="Average reward per step")
    expect(rewards).to_contain_text("not Pareto-optimal: flat voting")
    expect(page.locator(".source-votes h2")).to_have_count(3)
    down_probability = (
        page.get_by_role("region", name="The policy", exact=True).get_by_role("row", name="junction").locator("td").last
    )
    expect(down_probability).not_to_have_text("0%")

    page.get_by_role("switch", name="source 3").uncheck()
    expect(down_probability).to_have_text("0%")
    expect(page.locator(".source-votes h2")).to_have_text(["How source 1 votes", "How source 2 votes"])
    expect(page.locator(".player img")).to_be_visible()
    page.reload()
    expect(rewards).to_contain_text("source 3 (away)")

    page.get_by_role("button", name="Open in the explorer").click()
    expect(page.locator(".card.chosen")).to_contain_text("Equilibrium of source 1, source 2.")
    expect(page.locator(".card.front")).to_contain_text("average reward per step")

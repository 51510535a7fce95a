"""What the agent knows, beside the chat."""

from playwright.sync_api import expect

from fondly.errors import ModelFailed
from tests.support.readings import reading


def test_a_fact_is_learnt_traced_and_forgotten(app, page, model, customer):
    customer.agent(relation_enabled=True)
    model.reader.add(reading("Has a beagle called Biscuit."))
    app.sign_in().say("My beagle is called Biscuit.")
    expect(app.facts).to_have_text(["Has a beagle called Biscuit."])
    app.button("Where it came from").click()
    expect(page.locator(".origin p")).to_have_text("My beagle is called Biscuit.")
    expect(app.section("Relation")).to_contain_text("Acquaintances1 conversation, 1 turn")
    expect(page.locator(".plot circle")).to_have_count(2)

    app.new_chat()
    app.say("What is my beagle called?")
    app.say("Thanks.")
    app.button("Recalled").first.click()
    recalled = app.section("Recalled for a reply")
    expect(recalled).to_be_focused()
    recalled.get_by_text("My beagle is called Biscuit.").click()
    expect(recalled.get_by_label("Channels").locator(".channel").first).to_be_visible()

    app.button("Forget").click()
    app.confirm("Forget")
    expect(app.section("Facts")).to_be_focused()
    expect(recalled).to_contain_text("no longer remembered")
    expect(page.locator("#memory")).not_to_contain_text("Biscuit")
    app.say("What is my beagle called?")
    assert "Biscuit" not in str(model.requests[-1].messages)


def test_facts_are_replaced_corrected_and_added(app, page, model, agent, sam, watch):
    watch.tolerate("422")
    model.reader.add(reading("Lives in Boston."), reading(("Lives in Denver.", "Lives in Boston.")))
    app.sign_in().say("I live in Boston.")
    expect(app.facts).to_have_text(["Lives in Boston."])
    app.say("I moved to Denver.")
    expect(app.facts).to_have_text(["Lives in Denver."])
    expect(page.locator(".replaced s")).to_have_text("Lives in Boston.")

    app.button("Correct").click()
    page.keyboard.type("Lives in Boulder.\n")
    expect(app.facts).to_have_text(["Lives in Boulder."])
    new = page.get_by_label("A new fact")
    new.fill("My password is hunter2x9")
    new.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("looks like a password")
    expect(new).to_have_value("My password is hunter2x9")
    new.fill("Plays the cello.")
    new.press("Enter")
    expect(app.facts).to_have_text(["Plays the cello.", "Lives in Boulder."])
    assert [fact["text"] for fact in sam.facts()] == ["Lives in Boulder.", "Plays the cello."]


def test_only_this_agents_knowledge_shows_and_a_failed_reading_is_said(
    app, page, model, customer, sam, watch
):
    watch.tolerate("502")
    ada, bo = customer.agent(), customer.agent(name="Bo")
    for text, agent_id in (("Likes tea.", None), ("Likes chess.", ada), ("Likes jazz.", bo)):
        sam.expect(201, "POST", "/v1/agent/facts", {"text": text, "agent_id": agent_id})
    model.reader.add(ModelFailed("The model is resting."))
    app.sign_in().say("I live in Boston.")
    expect(app.facts).to_have_text(["Likes chess.", "Likes tea."])
    expect(app.section("Facts").get_by_role("alert")).to_contain_text("The model is resting.")

"""The page in real Chromium, served by the real command under LC_ALL=C."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright
from scripted import call, values

OVERLAPPING = "😀 İzmir e\u0301: 周二𠮷武装分子在喀布尔市袭击了车队 <img src=x onerror=alert(1)>\r\nThe end."


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on the PATH"
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture
def visit(browser, project):
    """Starts `rolecall ui` and opens its link. Nothing may go wrong in the page, or leave its address."""
    servers, problems, requests = [], [], []
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))

    def start(*arguments):
        ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        command = [
            sys.executable,
            "-m",
            "rolecall",
            "ui",
            *arguments,
            "--no-browser",
            "--project",
            project.folder,
        ]
        servers.append(subprocess.Popen(command, env=ascii_only, stdout=subprocess.PIPE, text=True))
        page.goto(servers[-1].stdout.readline().strip())
        return page

    yield start
    page.close()
    for server in servers:
        server.terminate()
        server.communicate()
    assert problems == []
    assert len({url.split("/")[2] for url in requests}) == 1


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def choose(page, key, typed):
    page.keyboard.press(key)
    page.locator("dialog input").fill(typed)
    page.keyboard.press("Enter")


def shown_values(page):
    return page.locator(".value-row .words")


def test_a_user_corrects_spans_learns_again_and_sees_the_change(extracted, visit):
    page = visit()
    expect(shown_values(page)).to_have_text(["the rebels", "Homs"])
    expect(page.locator(".why")).to_contain_text("vllm:scripted")
    assert "token" not in page.url

    # Once with the mouse, then twice with keys typed as fast as they can be.
    page.locator("mark.value").first.dblclick(position={"x": 50, "y": 10})
    page.get_by_role("button", name="Fix attacker").click()
    expect(shown_values(page)).to_have_text(["rebels", "Homs"])
    press(page, "Enter", "Enter", "u", *["ArrowRight", "ArrowRight", "f", "Enter"] * 2)
    expect(page.locator("#tally")).to_have_text("3 of 6 done")
    expect(shown_values(page)).to_have_text(["the gunmen", "Mosul"])

    page.get_by_role("link", name="Learn").click()
    expect(page.locator(".page")).to_contain_text("3 events that you reviewed")
    page.get_by_label("Train the small model").uncheck()
    page.get_by_role("button", name="Learn from my corrections").click()
    expect(page.locator("progress")).to_be_visible()
    page.get_by_role("link", name="Documents").click()
    expect(page.locator("#learning")).to_be_hidden(timeout=180_000)
    expect(shown_values(page)).to_have_text(["gunmen", "Mosul"])
    page.locator("mark.value").first.click()
    expect(page.locator(".why")).to_contain_text("drop_article “the gunmen” → “gunmen”")

    page.get_by_role("link", name="Learn").click()
    expect(page.locator(".progress")).to_contain_text("Extracted 3 documents again, and 3 changed")
    expect(page.locator(".plot circle").first).to_be_visible()
    page.get_by_role("link", name="Rules").click()
    expect(page.locator(".version ins", has_text="drop_article").first).to_be_visible()
    page.get_by_role("link", name="Trace").click()
    page.get_by_role("link", name="optimize").click()
    page.locator("summary", has_text="seed_rules").first.click()
    page.get_by_role("button", name="Show prompts").click()
    page.get_by_text("Call 1").click()
    expect(page.locator(".steps").first).to_contain_text("You write guidelines")
    assert extracted.review.document("attack-0").document.events[0].arguments[0].source == "user"


def test_overlapping_non_ascii_spans_both_show_intact(project, store, visit):
    spans = {"attacker": "𠮷武装分子在喀布尔", "place": "喀布尔市"}
    arguments = [{"role": r, "text": t, "start": OVERLAPPING.index(t)} for r, t in spans.items()]
    store({"id": "<b>报告</b>", "text": OVERLAPPING, "events": [{"type": "attack", "arguments": arguments}]})
    page = visit()
    expect(shown_values(page)).to_have_text(list(spans.values()))
    assert page.locator(".text").text_content() == OVERLAPPING
    assert page.locator("main img, main b").count() == 0
    for role, text in spans.items():
        assert "".join(page.locator(f'mark[title*="{role} of"]').all_text_contents()) == text
    shared = page.locator("mark", has_text="喀布尔")
    assert shared.evaluate("mark => getComputedStyle(mark).backgroundSize").count("100% 2px") == 2

    # Each astral character before the value is two units to the browser, and one to the project.
    page.locator("mark", has_text="市").click()
    expect(page.locator(".why h2")).to_have_text("Why “喀布尔市”?")
    press(page, "Alt+Shift+ArrowLeft", "f")
    expect(shown_values(page).last).to_have_text("喀布尔")
    place = project.review.document("<b>报告</b>").document.events[0].arguments[1]
    assert (place.start, place.text) == (OVERLAPPING.index("喀"), "喀布尔")

    for suffix in (".jsonl", ".html"):
        page.get_by_role("button", name="Export").click()
        page.get_by_label("Format").select_option(suffix)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        exported = download.value.path().read_text(encoding="utf-8")
        assert all(text in exported for text in (spans["attacker"], "喀布尔"))


def test_labelling_from_nothing_by_keyboard_alone(project, schema, visit, tmp_path):
    texts = ["It rained. Armed rebels shelled Homs.", "Nothing happened."]
    (tmp_path / "raw.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (tmp_path / "schema.yaml").write_text(schema.model_dump_json())
    page = visit(tmp_path / "raw.jsonl", "--schema", tmp_path / "schema.yaml")
    expect(page.get_by_text("No event here yet")).to_be_visible()
    press(page, "]", "]", "ArrowRight", "ArrowRight")
    choose(page, "e", "att")
    expect(page.locator("mark.trigger")).to_have_text("shelled")
    press(page, "ArrowLeft", "ArrowLeft", "Shift+ArrowLeft", "1", "ArrowDown", "ArrowRight", "ArrowRight")
    choose(page, "r", "pla")
    expect(shown_values(page)).to_have_text(["Armed rebels", "Homs"])
    press(page, "x")
    expect(shown_values(page)).to_have_text(["Armed rebels", "none"])
    press(page, "u", "Enter", "Enter")
    expect(page.locator("#tally")).to_have_text("2 of 2 done")
    labels = project.review.labels()
    assert [values(label) for label in labels] == [[("attacker", "Armed rebels"), ("place", "Homs")], []]
    press(page, "/")
    page.keyboard.type("RAINED")
    expect(page.locator(".list a")).to_have_count(1)
    press(page, "Escape", "?")
    expect(page.get_by_role("dialog")).to_contain_text("Grow or shrink the selection")


def test_rules_chat_and_audit(extracted, server, visit):
    page = visit()
    page.get_by_role("link", name="Rules").click()
    page.locator("[name=semantics]").fill("Who <b>fired</b>.")
    page.get_by_role("button", name="Save and lock").click()
    expect(page.locator("[name=semantics]")).to_be_disabled()
    assert extracted.rules.get("attack", "attacker").locked
    page.get_by_role("button", name="Unlock").click()

    proposal = {"about": ["attacker"], "level": "semantics", "sentence": "Who opened fire."}
    server.model = lambda asked: call("propose_rule", **proposal)
    page.get_by_role("link", name="Chat").click()
    page.get_by_label("Question").fill('Set the semantics rule of attack attacker to "Who opened fire."')
    press(page, "Enter")
    expect(page.locator(".proposal ins")).to_have_text("opened fire.")
    assert extracted.rules.get("attack", "attacker").semantics == "Who <b>fired</b>."
    page.get_by_role("button", name="Apply this change").click()
    page.get_by_role("link", name="rule v2").click()
    expect(page.locator("[name=semantics]")).to_have_value("Who opened fire.")

    page.get_by_role("link", name="Audit").click()
    page.get_by_label("Values").fill("2")
    press(page, "Enter")
    for number, key in ((1, "y"), (2, "n")):
        expect(page.get_by_text(f"{number} of 2", exact=True)).to_be_visible()
        press(page, key)
    expect(page.locator(".page")).to_contain_text("50.0% 95% interval 9.4 to 90.5")

    page.evaluate("localStorage.clear()")
    page.reload()
    expect(page.get_by_text("This page is locked")).to_be_visible()

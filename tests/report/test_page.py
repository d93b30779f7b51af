"""The page in a real browser."""

import json
import shlex

import pytest
from selenium.webdriver import ActionChains, Keys

from leanagentrl.episode.records import Action, Call, Episode, Evidence, Step
from leanagentrl.episode.verdicts import StepVerdict, Unvisited, Verdict, Visit
from tests.report.runs import journal, passing, record, start, train, unbuilt, untested

MARKUP = "</script><img src=x onerror=alert(1)><!--<script>\"'&amp; {{ 7*7 }} {% raw %} ${7*7} \u2028é"


@pytest.fixture
def attempt(tmp_path):
    return start(tmp_path / "run")


def test_curves_are_drawn_and_read_by_keyboard(attempt, show):
    train(attempt, 1, "a", [unbuilt(), untested()])
    record(attempt, 2, [journal(attempt, 2, "a", [passing(), untested()])], eval_pass_rate=0.25, kl=2e-5)
    page = show(attempt.root)
    legend = "#reward-charts .legend label"
    assert page.texts(legend)[:4] == ["training50%", "held-out25%", "build100%", "test50%"]
    assert "sampler2e-5" in page.texts("#training-charts label")
    (x1, y1), (x2, y2) = (
        map(float, point.split(",")) for point in page.find("polyline").get_dom_attribute("points").split()
    )
    assert x1 < x2 and y1 > y2
    ActionChains(page.browser).send_keys(Keys.TAB, Keys.LEFT, Keys.TAB, Keys.TAB, Keys.SPACE).perform()
    assert page.texts(legend)[:4] == ["training0%", "held-out\N{EN DASH}", "build50%", "test0%"]
    assert len(page.texts("#reward-charts figure:first-child polyline")) == 1
    assert page.texts("#batch :checked") == ["Update 2, training"]
    page.find("#jump").send_keys(Keys.ENTER)
    assert page.texts("#batch :checked") == ["Update 1, training"]


def test_the_most_frequent_failure_leads_to_its_place_in_an_example(attempt, show):
    train(attempt, 1, "a", [passing(), unbuilt(), untested(length=40), untested()])
    page = show(attempt.root)
    assert page.texts("#failures button") == [
        "test: check tested failed2",
        "build: check built failed1",
        "test: no step of its own1",
    ]
    page.find("#failures button").send_keys(Keys.ENTER)
    assert page.texts("#list option") == ["✗ a 000001-0 #2", "✗ a 000001-0 #3"]
    assert page.texts(".stage.bad") == ["testβ \N{MINUS SIGN}1failed: tested"]
    pane, failure = page.find("#transcript").rect, page.find(".stage.bad").rect
    assert pane["y"] < failure["y"] < pane["y"] + pane["height"]
    page.find("#list").send_keys(Keys.DOWN)
    assert len(page.texts(".step")) == 2


def test_a_check_that_failed_shows_its_command(attempt, show):
    workflow = {"checks": {"built": "test -f out", "tested": "grep '<b>ok' log"}}
    record(attempt, 1, [journal(attempt, 1, "a", [untested()], workflow=workflow)])
    assert show(attempt.root).texts(".stage .fact") == ["✗ testedgrep '<b>ok' log"]


def test_a_step_shows_its_evidence_rule_reward_and_advantage(attempt, show):
    train(attempt, 1, "a", [passing(), unbuilt("no rule to make target")])
    page = show(attempt.root)
    page.find("#rules button").click()
    assert (page.texts(".command"), page.texts(".output")) == (["make", "true"], ["no rule to make target"])
    chips = [text.replace("\N{MINUS SIGN}", "-") for text in page.texts(".step + .step .chip")]
    assert chips == ["γ noop", "r -2.20", "advantage -1.10", "✗ built"]
    assert "no step of its own; step 2" in page.texts(".stage")[-1]


def test_text_from_tasks_and_models_stays_text(attempt, show):
    calls = [Call(Action("bash", {"command": MARKUP}), MARKUP, 1), Call(Action(MARKUP, {}), "", None)]
    episode = Episode([Step(MARKUP, Evidence(calls, {MARKUP: False}, [MARKUP]))], False, "time")
    unvisited = [Unvisited("__proto__", -1, -1.2, 0)]
    verdict = Verdict(-1, [Visit(MARKUP, -1, [MARKUP])], [StepVerdict(0, -1, [MARKUP], -2.2)], unvisited)
    record(attempt, 1, [journal(attempt, 1, MARKUP, [(episode, verdict)], instruction=MARKUP)])
    job = json.loads((attempt.folder / "job.json").read_text())
    job["metadata"]["name"] = job["spec"]["model"]["name"] = MARKUP
    (attempt.folder / "job.json").write_text(json.dumps(job))
    (attempt.root / "episodes/1/000001-<img src=x>.json").write_text("{")
    page = show(attempt.root)
    assert page.texts("h1, dl div:first-child dd, .reply, .output, h4") == [MARKUP] * 6 + ["__proto__"]
    assert page.texts(".command") == [MARKUP, f"{MARKUP} {{}}"]
    for selector in (
        "#list option",
        "#failures button",
        "#rules button",
        ".legend label",
        ".step .row.quiet",
    ):
        assert MARKUP in "".join(page.texts(selector))
    assert "<img src=x>" in page.texts("#problems li")[0]
    assert (page.texts("img"), len(page.texts("script"))) == ([], 3)


def test_an_episode_that_does_not_fit_is_counted_and_can_be_asked_for(tmp_path, show):
    attempt = start(tmp_path / "run", tasks=2)
    record(
        attempt,
        1,
        [journal(attempt, 1, task, [unbuilt()], instruction=" " * 600_000) for task in ("a", "it's")],
    )
    page = show(attempt.root, megabytes=1)
    assert "All 2 episodes in the lists are counted; 1 of them fit" in page.find("#bound").text
    assert page.texts("#rules button") == ["noop2"]
    page.find("#search").send_keys("it")
    assert shlex.split(page.texts("#transcript pre")[0]) == ["--update", "1", "--task", "it's"]
    assert show(attempt.root, megabytes=1, updates=[1], task="it's").texts(".command") == ["make", "true"]


def test_a_run_with_only_its_first_evaluation_and_an_empty_episode(attempt, show):
    empty = Episode([], False, "context"), Verdict(-1, [], [])
    record(attempt, 0, [journal(attempt, 0, "a", [empty], "evaluation")], eval_pass_rate=0.0)
    page = show(attempt.root)
    assert page.texts("#batch option") == ["Update 0, held-out"]
    assert page.texts(".chip")[1:3] == ["0 steps", "ran out of context"]
    assert page.texts("#failures") == ["No β was decided here."]


def test_scored_files_are_shown_beside_those_that_could_not_be_read(tmp_path, show):
    function = {"name": "bash", "arguments": json.dumps({"command": "true"})}
    messages = [
        {"role": "user", "content": "Build it."},
        {"role": "assistant", "content": MARKUP, "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "(exit_code=0)"},
        {"role": "assistant", "content": "Done."},
    ]
    (folder := tmp_path / "files").mkdir()
    (folder / "good.json").write_text(json.dumps(messages))
    (folder / "bad.json").write_text("{")
    page = show(folder)
    assert page.texts("#rules button") == ["noop1"]
    assert page.texts(".reply")[-2:] == [MARKUP, "Done."]
    assert page.texts(".chip")[:3] == ["α unknown", "2 steps", "no β"]
    assert "bad.json" in page.texts("#problems li")[0]

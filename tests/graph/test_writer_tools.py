import json

import pytest
from scripted import Raw, attacks, call, teachable

from rolecall import Llm, MileSettings, OptimizeSettings
from rolecall.agents.rule_writer import MOST_STEPS

ONE_ROUND = OptimizeSettings(iterations=1)
TINY = MileSettings(backbone="sentence-transformers/all-MiniLM-L6-v2", frozen_layers=4, fewest_steps=10)
BETTER = {"attacker": {"semantics": "Who attacks.", "validity": "Never a reporter.", "span": "A phrase."}}
WORSE = {"attacker": {"semantics": "Who attacks.", "validity": "Anyone at all.", "span": "A phrase."}}


def following(*calls):
    """A writer that makes these calls in turn, and a reader that can be taught."""

    def model(asked):
        if asked.is_refinement or asked.is_follow_up:
            return calls[len(asked.body["messages"]) // 2 - 1]
        return teachable(asked)

    return model


def refinement(project):
    return next(step for step in project.trace(prompts=True) if step.node == "refine_rules")


def test_each_tool_answers_and_is_in_the_trace(project, server, llm):
    project.rules.edit("bombing", "attacker", semantics="Whoever sets off the bomb.")
    server.model = following(
        call("ask_mile"),
        call("recall_rules"),
        call("read_errors", role="Attacker"),
        call("try_draft", rules=BETTER),
        call("submit", draft=1),
    )
    project.optimize(attacks(5), ONE_ROUND, llm=llm, mile=TINY)
    step = refinement(project)
    mile, recalled, errors, tried, _ = (tool.result for tool in step.tools)
    assert 'the label is "rebels"' in mile
    assert "Whoever sets off the bomb." in recalled
    assert '"witnesses" was given' in errors
    assert "Draft 1" in tried
    assert step.output["rules"]["attacker"]["validity"] == "Never a reporter."
    assert (step.usage.calls, len(step.calls)) == (10, 10)
    assert project.rules.get("attack", "attacker").validity == "Never a reporter."


@pytest.mark.parametrize(("draft", "validity"), [("1", "Never a reporter."), ("none", "It must be stated.")])
def test_the_submitted_draft_counts_and_not_the_last(draft, validity, project, server, llm):
    server.model = following(
        call("try_draft", rules=BETTER), call("try_draft", rules=WORSE), call("submit", draft=draft)
    )
    project.optimize(attacks(5), ONE_ROUND, llm=llm, mile=False)
    assert project.rules.get("attack", "attacker").validity == validity


def test_a_writer_that_never_submits_is_stopped_and_its_best_draft_stands(project, server, llm):
    def restless(asked):
        if not (asked.is_refinement or asked.is_follow_up):
            return teachable(asked)
        offered = asked.prompt.rpartition("Call one of: ")[2].rstrip(".").split(", ")[0]
        arguments = {"read_errors": {"role": "place"}, "try_draft": {"rules": BETTER}}
        return Raw("Not yet.") if offered == "submit" else call(offered, **arguments.get(offered, {}))

    server.model = restless
    project.optimize(attacks(5), ONE_ROUND, llm=llm, mile=False)
    assert len(refinement(project).tools) < MOST_STEPS
    assert project.rules.get("attack", "attacker").validity == "Never a reporter."


def test_a_writer_that_only_repeats_the_rules_is_not_asked_again(project, server, llm):
    project.rules.edit("attack", "attacker", **WORSE["attacker"])
    server.model = following(call("try_draft", rules=WORSE))
    project.optimize(attacks(5), OptimizeSettings(iterations=3), llm=llm, mile=False)
    assert [len(step.tools) for step in project.trace() if step.node == "refine_rules"] == [1, 0, 0]


@pytest.mark.parametrize("method", ["paper", "default"])
def test_only_the_default_writer_is_told_to_wait_for_a_habit(method, project, server, llm):
    server.model = teachable
    project.optimize(attacks(5), OptimizeSettings(method=method), llm=llm, mile=False)
    tasks = [asked.body["messages"][0]["content"] for asked in server.asked if asked.is_refinement]
    assert {"at least two examples" in task for task in tasks} == {method == "default"}


def test_a_draft_that_was_not_tried_cannot_be_submitted(project, server, llm):
    server.model = following(call("submit", draft="1"))
    report = project.optimize(attacks(5), ONE_ROUND, llm=llm, mile=False)
    assert "must be one of none" in report.problems[0]


def test_a_provider_with_native_tool_calling_gets_tools(project, server):
    def native(asked):
        if "tools" not in asked.body:
            return teachable(asked)
        name, arguments = (
            ("submit", {"draft": "1"}) if asked.is_follow_up else ("try_draft", {"rules": BETTER})
        )
        function = {"name": name, "arguments": json.dumps(arguments)}
        return Raw(None, "tool_calls", tool_calls=[{"id": "x", "type": "function", "function": function}])

    server.model = native
    project.optimize(attacks(5), ONE_ROUND, llm=Llm(spec="openai:m", base_url=server.url), mile=False)
    first, second = (asked.body for asked in server.asked if "tools" in asked.body)
    assert [t["function"]["name"] for t in first["tools"]] == [
        "recall_rules",
        "read_errors",
        "try_draft",
        "submit",
    ]
    assert (first["tool_choice"], "response_format" in first) == ("required", False)
    called, result = second["messages"][-2:]
    assert (result["role"], result["tool_call_id"]) == ("tool", called["tool_calls"][0]["id"])
    assert project.rules.get("attack", "attacker").validity == "Never a reporter."

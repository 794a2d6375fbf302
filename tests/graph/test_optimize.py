import threading
import time

import pytest
from scripted import Raw, attack, attacks, careless, teachable, values

import rolecall
from rolecall import BudgetReached, Llm, OptimizeSettings, Project, RolecallError
from rolecall.core.documents import mentions
from rolecall.graph.optimize.examples import choose_examples

ROUND = ["select_worst", "draft_feedback", "refine_rules", "infer", "score"]


def learn(project, *arguments, **options):
    return project.optimize(*arguments, mile=False, **options)


def nodes(project):
    return [step.node for step in project.trace() if step.type]


def refinements(server):
    return [asked for asked in server.asked if asked.is_refinement]


def test_rules_and_checks_are_learned_and_used(project, server, llm):
    server.model = teachable
    report = learn(project, attacks(5), llm=llm)
    attacker = next(role for role in report.roles if role.role == "attacker")
    assert (attacker.before, attacker.after) == (0, 100)
    assert (attacker.rule.validity, attacker.rule.checks) == ("Never a reporter.", ("drop_article",))
    assert nodes(project) == ["seed_rules", "infer", "score", *ROUND * 3, "select_best"]
    assert values(project.extract([attack(7)], using="llm").documents[0]) == [
        ("attacker", "raiders"),
        ("place", "Kunduz"),
    ]

    seed, refined, checked = project.rules.history("attack", "attacker")
    assert (seed.parent, refined.parent, checked.parent) == (None, seed.version, refined.version)
    assert '"witnesses" was given' in refined.feedback
    assert (len(refined.examples), refined.model, checked.score) == (5, "vllm:scripted", 100)


def test_a_second_identical_run_makes_no_call(project, server, llm):
    server.model = teachable
    first = learn(project, attacks(5), llm=llm)
    server.asked.clear()
    second = learn(project, attacks(5))
    assert (server.asked, second.usage.calls, second.roles) == ([], 0, first.roles)
    learn(project, attacks(6))
    assert server.asked


def test_a_draft_that_lowers_the_score_is_rejected_and_its_role_yields(project, server, llm):
    def hopeless(asked):
        if asked.is_writer:
            return asked.rules(span="Worse.") if asked.is_refinement else asked.rules()
        place = [] if "Worse." in asked.prompt or "Homs" in asked.text else careless(asked)["place"]
        return {"attacker": ["witnesses"], "place": place}

    server.model = hopeless
    report = learn(project, attacks(5), OptimizeSettings(iterations=2), llm=llm)
    assert [asked.roles for asked in refinements(server)] == [["attacker"], ["place"]]
    assert [draft.rule.span for draft in report.rejected] == ["Worse.", "Worse."]
    assert "Worse." not in project.rules.export()


def test_no_example_is_in_the_prompt_that_scores_it(project, server, llm):
    learn(project, attacks(13) + attacks(13, kind="raid"), llm=llm)
    read = [(asked.text[:10], asked.prompt) for asked in server.asked if not asked.is_writer]
    assert not any(f"Example: {day}" in prompt for day, prompt in read)
    assert {prompt.count("Example: ") for _, prompt in read} == {7, 8}


def test_extraction_shows_the_labelled_events_that_fit_and_the_papers_method_none(project, server, llm):
    def shown(**options):
        project.extract([attack(40)], llm=llm.model_copy(update=options))
        return server.asked[-1].prompt.count("Example: ")

    learn(project, attacks(5), llm=llm)
    assert shown() == 5
    assert 0 < shown(context=950) < 5
    learn(project, attacks(6), llm=llm)
    assert shown() == 6
    learn(project, attacks(6), OptimizeSettings(method="paper", first_rules_only=True), llm=llm)
    assert shown() == 0


def test_held_out_examples_reach_the_writer_only_after_their_score_is_taken(project, server, llm):
    def learns_late(asked):
        if asked.is_writer:
            return asked.rules(
                span=f"Try {'again ' * len(refinements(server))}.",
                validity="Never a reporter." if len(refinements(server)) == 6 else "Stated.",
            )
        return teachable(asked)

    server.model = learns_late
    labels = attacks(13) + attacks(13, kind="raid")
    report = learn(project, labels, llm=llm.model_copy(update={"concurrency": 1}))
    openings = [asked for asked in server.asked if asked.is_writer and not asked.is_follow_up]
    assert [asked.prompt.count("Text: ") for asked in openings] == [8] * 6 + [13] * 2
    assert (report.held_out.events, report.held_out.after.f1) == (10, 50)
    assert report.held_out.after.interval
    assert report.on_examples.after.f1 > 50


def test_too_few_labels_give_no_estimate(project, llm):
    report = learn(project, attacks(5), llm=llm)
    assert (report.held_out, report.checks_cross_validated) == (None, None)
    assert "too few labels" in report.no_estimate


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("attacker", ["Blue Brigade", "smugglers"])
def test_no_rule_names_the_attacker_that_all_examples_share(attacker, method, project, server, llm):
    def parrot(asked):
        return (
            asked.rules(semantics=f"Who attacks. It is always the {attacker.upper()}.")
            if asked.is_writer
            else teachable(asked)
        )

    server.model = parrot
    learn(project, attacks(5, attacker=attacker), OptimizeSettings(method=method), llm=llm)
    assert {version.rule.semantics for version in project.rules.history()} == {"Who attacks."}


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_locked_rule_is_unchanged(method, project, server, llm):
    server.model = teachable
    project.rules.edit("attack", "attacker", semantics="Mine.", locked=True)
    before = project.rules.current("attack", "attacker")
    learn(project, attacks(5), OptimizeSettings(method=method), llm=llm)
    assert project.rules.current("attack", "attacker") == before
    assert all("Mine." in asked.prompt for asked in server.asked if not asked.is_writer)


def test_a_rule_locked_during_a_run_is_unchanged(project, server, llm):
    def interrupted(asked):
        if asked.is_refinement:
            Project(project.folder).rules.edit("attack", "attacker", semantics="Mine.", locked=True)
        return teachable(asked)

    server.model = interrupted
    learn(project, attacks(5), OptimizeSettings(iterations=1), llm=llm)
    assert project.rules.get("attack", "attacker").prose == {"semantics": "Mine."}


def test_a_new_type_is_seeded_from_the_rule_memory(project, server, llm):
    project.rules.edit("bombing", "attacker", semantics="Whoever sets off the bomb.", checks="no_pronoun")
    project.rules.edit("recipe", "ingredient", semantics="A food that goes into the dish.")
    learn(project, attacks(5), llm=llm)
    assert "Whoever sets off the bomb." in server.asked[0].prompt
    assert "dish" not in server.asked[0].prompt
    assert "no_pronoun" in project.rules.get("attack", "attacker").checks


def test_types_run_in_parallel_and_their_order_does_not_matter(tmp_path, server, llm):
    exports = []
    for slow in ("attack", "raid"):
        both_seeding = threading.Barrier(2, timeout=10)

        def uneven(asked, slow=slow, both_seeding=both_seeding):
            if asked.is_writer and not asked.is_refinement:
                both_seeding.wait()
            time.sleep(0.1 if f"type: {slow}" in asked.prompt else 0)
            return teachable(asked)

        server.model = uneven
        with Project(tmp_path / slow) as project:
            learn(project, attacks(3) + attacks(3, kind="raid"), llm=llm)
            exports.append([v.model_dump(exclude={"created"}) for v in project.rules.history()])
    assert exports[0] == exports[1]


def test_a_stopped_run_resumes_to_the_same_rules_and_repeats_no_call(project, tmp_path, server):
    server.model, llm = teachable, Llm(spec="llamacpp:m", base_url=server.url)
    labels = attacks(3) + attacks(3, kind="raid")
    with Project(tmp_path / "unbroken") as unbroken:
        learn(unbroken, labels, llm=llm)
        expected = unbroken.rules.export(), len(server.asked), sorted(nodes(unbroken))
    server.asked.clear()
    for _ in range(3):
        with pytest.raises(BudgetReached):
            learn(project, labels, llm=llm, max_tokens=500)
        assert project.rules.current() == []
    assert learn(project, labels, llm=llm).run == 1
    assert (project.rules.export(), len(server.asked), sorted(nodes(project))) == expected


def test_failures_are_reported_and_asked_again(project, server, llm):
    server.model = lambda _: Raw("Sorry.")
    with pytest.raises(RolecallError, match="answered no example"):
        learn(project, attacks(3), llm=llm)
    server.model = lambda asked: (
        Raw("Sorry.") if not asked.is_writer and "Homs" in asked.text else careless(asked)
    )
    [problem] = learn(project, attacks(3), llm=llm).problems
    assert problem.startswith("attack-0#0: no usable reply")
    server.model = careless
    assert learn(project, attacks(3), llm=llm).problems == []


def test_another_llm_can_write_the_rules(project, server, llm):
    learn(project, attacks(3), llm=llm, writer_llm=Llm(spec="vllm:strong", base_url=server.url))
    assert {(asked.is_writer, asked.body["model"]) for asked in server.asked} == {
        (True, "strong"),
        (False, "scripted"),
    }
    server.asked.clear()
    learn(project, attacks(3, kind="raid"), llm=Llm(spec="vllm:private", base_url=server.url))
    assert {asked.body["model"] for asked in server.asked} == {"private"}


def test_the_balanced_set_covers_a_rare_role():
    labels = [*attacks(20), attack(20, roles=("attacker", "target"))]
    chosen = choose_examples(mentions(rolecall.convert(labels)), 2, 0, hold_out=False)["attack"]
    assert "attack-20#0" in [mention.key for mention in chosen.learning]


def by_round(server):
    """Each refinement has a name. The second is best for the attacker, and the third for the place."""

    def model(asked):
        if asked.is_writer:
            return asked.rules(span=f"Draft {len(refinements(server))}.")
        right = careless(asked)
        lines = {
            role: next(line for line in asked.prompt.splitlines() if line.startswith(f"- {role}"))
            for role in right
        }
        attacker = (
            [right["attacker"][0][4:]] if "Draft 2" in lines["attacker"] or "Goma" not in asked.text else []
        )
        place = right["place"] if "Draft 3" in lines["place"] or "Sirte" not in asked.text else ["witnesses"]
        return {"attacker": {"arguments": attacker}, "place": {"arguments": place}}

    return model


def test_the_papers_method(project, server, llm):
    server.model = by_round(server)
    report = learn(project, attacks(5), OptimizeSettings(method="paper"), llm=llm)
    assert nodes(project) == ["seed_rules", "infer", "score", *ROUND * 4, "select_best"]
    assert "Text:" not in server.asked[0].prompt
    assert [asked.prompt.count("Text: ") for asked in refinements(server)] == [1] * 4
    assert [(a.roles[0], a.text.split()[-3]) for a in refinements(server)[1:]] == [
        ("place", "Sirte,"),
        ("place", "Sirte,"),
        ("attacker", "Goma,"),
    ]
    assert {role.role: (role.rule.span, role.rule.checks) for role in report.roles} == {
        "attacker": ("Draft 2.", ()),
        "place": ("Draft 3.", ()),
    }
    assert report.on_examples.after.f1 == 100
    project.extract([attack(9)], using="llm")
    shape = server.asked[-1].body["response_format"]["json_schema"]["schema"]["properties"]["place"]
    assert shape["required"] == ["semantics", "validity", "span", "arguments"]


def test_the_papers_ablations(tmp_path, server, llm):
    def run(name, **settings):
        server.asked.clear()
        with Project(tmp_path / name) as project:
            return learn(project, attacks(5), OptimizeSettings(method="paper", **settings), llm=llm)

    assert list(run("one", levels=1).roles[0].rule.prose) == ["semantics"]
    assert list(run("two", levels=2).roles[0].rule.prose) == ["semantics", "validity"]
    run("first", first_rules_only=True)
    assert not refinements(server)
    server.model = lambda a: (
        a.rules(span=f"Draft {len(refinements(server))}.") if a.is_writer else careless(a)
    )
    run("worst")
    assert len({asked.text for asked in refinements(server)[1:]}) == 1
    run("random", random_instance=True)
    assert len({asked.text for asked in refinements(server)[1:]}) > 1


def test_sentences_that_do_worse_than_none_are_not_kept(project, server, llm):
    def distracted(asked):
        answer = careless(asked)
        return (
            answer | {"place": ["witnesses"]} if not asked.is_writer and "Span:" in asked.prompt else answer
        )

    server.model = distracted
    report = learn(project, attacks(13) + attacks(13, kind="raid"), llm=llm)
    assert (report.went_back, report.on_examples.after.f1) == (True, 100)
    assert project.rules.get("attack", "attacker") == rolecall.Rule(checks=["drop_article"])
    assert project.rules.history("attack", "attacker")[0].rule.prose

"""The rule writer's prompts, and the feedback that goes into them."""

import json
from collections.abc import Mapping, Sequence

from rolecall.agents.extractor_prompts import describe_type, marked
from rolecall.agents.llm.messages import PROSE, Request, json_object
from rolecall.core.documents import Argument, Mention
from rolecall.core.rules import Revision, Rule
from rolecall.core.schema import EventType
from rolecall.core.scoring import Mistake
from rolecall.core.text import sentence_around, window

_TOKENS_A_RULE = 130

_TASK = """\
You write guidelines for a reader who must pick out the arguments of events in texts that you have \
not seen. The reader copies phrases from the text, and only an exact match with the label counts. \
For each role, write:
{levels}
Keep each rule under 50 words. Where labels are shown, describe what the labellers do, even if you \
would have done otherwise. Rules must carry over to other texts: never mention a name, a number or a \
phrase from an example. Reply with one JSON object, in this form:
{form}"""

_LEVELS = {
    "semantics": "what the role means in this type of event.",
    "validity": "when a candidate counts, which mention to prefer, and when to leave the role empty.",
    "span": "which words belong in the phrase, and which to leave out.",
}
_FORM = {
    "semantics": "The person or firm that carries out the repair.",
    "validity": "Count only one that the text says does the work, not one that orders or reports it.",
    "span": "Copy the name or noun phrase, without a leading article or a clause after it.",
}


def seed_request(
    name: str,
    kind: EventType,
    roles: Sequence[str],
    levels: Sequence[str],
    examples: str,
    recalled: Sequence[Revision],
) -> Request:
    parts = [describe_type(name, kind, {})]
    if recalled:
        lines = (f"- {r.role} of {r.type}: {' '.join(r.rule.prose.values())}" for r in recalled)
        parts.append("\n".join(["Rules learned for similar roles. Keep the conventions that fit:", *lines]))
    if examples:
        parts.append(f"Labelled examples:\n\n{examples}")
    return _request([*parts, f"Write the rules for: {', '.join(roles)}."], roles, levels)


def refine_request(
    name: str,
    kind: EventType,
    rules: Mapping[str, Rule],
    roles: Sequence[str],
    levels: Sequence[str],
    feedback: str,
) -> Request:
    parts = [
        describe_type(name, kind, rules),
        f"A reader followed these rules, and was checked against the labels:\n\n{feedback}",
        f"Rewrite the rules for {', '.join(roles)} so that such mistakes stop. Keep what already works.",
    ]
    return _request(parts, roles, levels)


def _request(parts: Sequence[str], roles: Sequence[str], levels: Sequence[str]) -> Request:
    task = _TASK.format(
        levels="\n".join(f"- {level}: {_LEVELS[level]}" for level in levels),
        form=json.dumps({"repairer": {level: _FORM[level] for level in levels}}),
    )
    return Request(
        messages=[{"role": "system", "content": task}, {"role": "user", "content": "\n\n".join(parts)}],
        shape=json_object({role: json_object(dict.fromkeys(levels, PROSE)) for role in roles}),
        max_tokens=_TOKENS_A_RULE * len(roles) * len(levels) + 50,
    )


def show_labels(mention: Mention, roles: Sequence[str], radius: int) -> str:
    """An example with its labels, as far as the extractor would see them."""
    start, end = window(mention.document.text, mention.event.trigger, radius)
    seen = [a for a in mention.event.arguments if start <= a.start and a.end <= end]
    labels = {role: list(dict.fromkeys(a.text for a in seen if a.role == role)) for role in roles}
    return f"Text: {_excerpt(mention, seen, radius)}\nLabels: {json.dumps(labels, ensure_ascii=False)}"


def show_mistakes(mention: Mention, mistakes: Sequence[Mistake], radius: int) -> str:
    involved = [argument for m in mistakes for argument in (m.gold, m.predicted) if argument]
    lines = dict.fromkeys(f"- {_in_words(mistake)}" for mistake in mistakes) or ["- No mistake."]
    return "\n".join([f"Text: {_excerpt(mention, involved, radius)}", *lines])


def _excerpt(mention: Mention, arguments: Sequence[Argument], radius: int) -> str:
    text, trigger = mention.document.text, mention.event.trigger
    if trigger:
        return marked(text, trigger, window(text, trigger, radius))
    # Several whole documents would not fit, so only the sentences that matter are shown.
    sentences = sorted({sentence_around(text, argument) for argument in arguments})
    return " … ".join(text[start:end].strip() for start, end in sentences)


def _in_words(mistake: Mistake) -> str:
    gold, guess = mistake.gold, mistake.predicted
    if gold and guess:
        if mistake.kind == "wrong_role":
            return f'"{gold.text}" was given as {guess.role}, but is labelled {gold.role}.'
        return f'{gold.role}: "{guess.text}" has the wrong boundary; the label is "{gold.text}".'
    if gold:
        return f'{gold.role}: the label "{gold.text}" was missed.'
    assert guess
    return f'{guess.role}: "{guess.text}" was given, but is not a label.'

import itertools
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rolecall.core.documents import Document, Event, Mention
from rolecall.core.errors import InputError
from rolecall.core.schema import EventType, Schema
from rolecall.mile import templates

from .samples import corpus, document


def asked(reader, passage):
    return reader.vocabulary.tokenizer.decode(passage.ids[: passage.prompt_length], skip_special_tokens=True)


@given(text=st.text(max_size=60))
@settings(deadline=None)
def test_words_cover_every_visible_character_at_exact_offsets(encoder, text):
    words = encoder.vocabulary.words(text, (0, len(text)))
    assert all(text[word.start : word.end] == word.text and word.ids for word in words)
    assert "".join("".join(word.text for word in words).split()) == "".join(text.split())


def test_a_special_token_in_a_document_is_only_text(encoder):
    words = encoder.vocabulary.words("a [SEP] b", (0, 9))
    assert encoder.vocabulary.tokenizer.sep_token_id not in {token for word in words for token in word.ids}


def test_a_long_document_with_no_trigger_is_read_to_its_end(make_reader):
    text = "Nothing happened on that day. " * 400 + "Then Anna Berg resigned."
    labelled = document("long", text, "resignation", None, person="Anna Berg")
    reader = make_reader([labelled])
    passages = reader.passages(Mention(labelled, 0))
    assert max(len(passage.ids) for passage in passages) <= reader.position_limit
    covered = {word.start for passage in passages for word in passage.words}
    assert covered == {word.start for word in reader.vocabulary.words(text, (0, len(text)))}
    assert all(a.words[-1].end > b.words[0].start for a, b in itertools.pairwise(passages))
    assert passages[-1].gold("person", 14)


def test_every_one_of_many_described_roles_is_asked(make_reader):
    roles = {f"role {n}": "antidisestablishmentarianism " * 16 for n in range(25)}
    schema = Schema.model_validate({"types": {"wide": {"roles": roles}}})
    labelled = document("d", "Omar spoke.", "wide", "spoke")
    passages = make_reader([labelled], schema).passages(Mention(labelled, 0))
    assert sorted(role for passage in passages for role in passage.slots) == sorted(roles)


def test_a_question_that_cannot_fit_is_refused(make_reader):
    labelled = document("d", "Omar spoke.", "talk", "spoke", **{"x " * 600: "Omar"})
    with pytest.raises(InputError, match="too long for the backbone"):
        make_reader([labelled]).passages(Mention(labelled, 0))


def test_the_schemas_template_and_descriptions_are_read(make_reader):
    kind = {
        "roles": {"seller": "who sells", "goods": "", "place": ""},
        "template": "{seller} sold {goods} in {place}",
    }
    reader = make_reader(corpus(3), Schema.model_validate({"types": {"trade.sell": kind}}))
    (passage,) = reader.passages(Mention(corpus(1)[0], 0))
    assert asked(reader, passage) == "seller ( who sells ) sold goods in place"
    decode = reader.vocabulary.tokenizer.decode
    assert all(decode([passage.ids[at] for at in slot]) == role for role, slot in passage.slots.items())


def test_role_names_make_a_question_and_the_trigger_is_marked(make_reader):
    reader = make_reader(corpus(3))
    (passage,) = reader.passages(Mention(corpus(1)[0], 0))
    assert asked(reader, passage).startswith(
        "who or what is the goods, the place, the seller in the sell event"
    )
    assert "* * sold * *" in reader.vocabulary.tokenizer.decode(passage.ids[passage.prompt_length :])
    assert passage.distances[:4] == [-2, -1, 0, 1]


def test_an_empty_text_has_no_passages(make_reader):
    empty = Document(id="d", text=" ", events=[Event(type="trade.sell")])
    assert make_reader(corpus(3)).passages(Mention(empty, 0)) == []


def test_a_filled_template_holds_several_values_and_empty_roles():
    kind = EventType.model_validate(
        {"roles": ["Place", "who", "note"], "template": "{who} met {who} at {Place}"}
    )
    assert templates.filled(kind, {"who": ["Ann", "Bo"]}) == " who: Ann | Bo ; at place: ; note: ;"


def test_masking_hides_words_but_neither_the_question_nor_the_trigger(make_reader):
    sale = document("d", "Zbigniew sold fuel.", "trade.sell", "sold", seller="Zbigniew")
    reader = make_reader([sale])
    (passage,) = reader.passages(Mention(sale, 0))
    mask, prompt = reader.vocabulary.mask, passage.prompt_length
    hidden = passage.masked(1, mask, Random(0))
    assert len(hidden) == len(passage.ids) and hidden[:prompt] == passage.ids[:prompt]
    assert [w.text for w, at in zip(passage.words, passage.last, strict=True) if hidden[at] != mask] == [
        "sold"
    ]
    assert passage.masked(0, mask, Random(0)) == passage.ids

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall.core.documents import Span
from rolecall.core.grounding import ground
from rolecall.core.text import is_word_edge, sentences, tokens, window

TEXTS = st.text(alphabet="ab İé\u0301喀布😀.,'-5\n", max_size=40)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("周二武装分子在喀布尔袭击了车队", "喀布尔"),
        ("👩‍👩‍👧 fled Homs", "Homs"),
        ("Cafe\u0301 staff fled Homs", "Homs"),
        ("İİİ in İzmir, then Homs", "Homs"),
        ("서울에서 만났다", "서울"),
    ],
)
def test_offsets_count_code_points(text, value):
    span = ground(text, value)
    assert text[span.start : span.end] == span.text == value


def test_the_mention_nearest_the_trigger_wins():
    text = "Police came. It rained. Crowds left. Police fired shots."
    assert ground(text, "Police", ground(text, "fired")).start == text.rindex("Police")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Annapolis", "Ann"),
        ("5,000 died", "5"),
        ("3.5 tonnes", "5"),
        ("Jose\u0301", "Jose"),
        ("Newark", "New ark"),
    ],
)
def test_never_inside_a_word(text, value):
    assert ground(text, value) is None


def test_many_near_misses_in_a_long_accented_text():
    text = "Annápolis é Annapolis, à côté. " * 400 + "Ann left."
    assert ground(text, "Ann").start == len(text) - len("Ann left.")
    assert [ground(text, f"Annápolis é Annapoli{number}") for number in range(100)] == [None] * 100


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("Kiev , Ukraine", "Kiev, Ukraine"),
        ("İzmir POLICE", "İzmir police"),
        ("Assad’s army", "Assad's army"),
        ("red\n  cross", "red cross"),
        (unicodedata.normalize("NFD", "São Tomé"), "São Tomé"),
    ],
)
def test_a_respelled_value_gets_the_documents_own_characters(written, value):
    assert ground(f"İ saw {written} today", value).text == written


@given(TEXTS, TEXTS)
def test_a_span_is_always_whole_words_of_the_text(text, value):
    span = ground(text, value)
    assert span is None or (
        text[span.start : span.end] == span.text
        and is_word_edge(text, span.start)
        and is_word_edge(text, span.end)
    )


@given(TEXTS, st.integers(0, 40), st.integers(0, 40))
def test_any_run_of_whole_words_is_found(text, start, end):
    value = text[start:end]
    if (
        value
        and value == value.strip()
        and is_word_edge(text, start)
        and is_word_edge(text, min(end, len(text)))
    ):
        assert ground(text, value).text == value


@given(TEXTS)
def test_tokens_and_sentences_cover_the_text(text):
    assert "".join(tokens(text)) == text == "".join(text[start:end] for start, end in sentences(text))


@given(TEXTS.filter(len), st.integers(0, 39), st.integers(1, 5))
def test_a_window_holds_its_trigger(text, position, radius):
    start = position % len(text)
    low, high = window(text, Span.of(text, start, start + 1), radius)
    assert 0 <= low <= start < high <= len(text)

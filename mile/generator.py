"""The generate head: writes out the filled template, held to the template's words and the document's."""

from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from rolecall.core.documents import Argument
from rolecall.mile import templates
from rolecall.mile.answers import RoleReading, most_values
from rolecall.mile.passages import Passage, Reader
from rolecall.mile.states import Padded

_IGNORED = -100

Writer = Generator[int, Tensor, None]
"""Yields each token, and is sent the model's scores for the one after it."""


class TemplateFiller(nn.Module):
    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader
        self.separator = reader.vocabulary.ids(templates.VALUE_SEPARATOR)[-1]
        self.slot_end = reader.vocabulary.ids(templates.SLOT_END)[-1]

    def loss(self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded) -> Tensor:
        targets = [self.target(passage)[: self.reader.position_limit] for passage in passages]
        loss: Tensor = backbone(
            encoder_outputs=BaseModelOutput(memory.values),
            attention_mask=memory.mask,
            labels=Padded.of_ids(targets, _IGNORED, memory.values.device).values,
            use_cache=False,
        ).loss
        return loss

    def target(self, passage: Passage) -> list[int]:
        ids = list(self.reader.vocabulary.opening)
        for role, lead in self._leads(passage).items():
            ids += lead
            gold = passage.gold(role, self.reader.layout.longest_span)
            for number, (first, last) in enumerate(gold[: self._limit(passage, role)]):
                ids += [self.separator] if number else []
                ids += [token for word in passage.words[first : last + 1] for token in word.ids]
            ids.append(self.slot_end)
        return ids

    def read(
        self, backbone: PreTrainedModel, passages: Sequence[Passage], memory: Padded
    ) -> Iterator[list[RoleReading]]:
        """Greedy decoding. `generate` is not used: it would bring the checkpoint's beams and n-gram bans."""
        readings: list[list[RoleReading]] = [[] for _ in passages]
        start = backbone.config.decoder_start_token_id
        writers = {row: self.write(passage, start, readings[row]) for row, passage in enumerate(passages)}
        tokens, cache = [next(writer) for writer in writers.values()], None
        for _ in range(self.reader.position_limit):
            output = backbone(
                encoder_outputs=BaseModelOutput(memory.values),
                attention_mask=memory.mask,
                decoder_input_ids=torch.tensor(tokens, device=memory.values.device)[:, None],
                cache=cache,
                use_cache=True,
            )
            cache, scores = output.cache, output.logits[:, -1].float().cpu()
            for row, writer in list(writers.items()):
                try:
                    tokens[row] = writer.send(scores[row])
                except StopIteration:
                    del writers[row]
            if not writers:
                break
        for passage, found in zip(passages, readings, strict=True):
            # A role that the decoder had no room to reach is empty, with no certainty.
            unread = set(passage.slots) - {reading.role for reading in found}
            yield found + [RoleReading(role=role, candidates=[], empty=0) for role in sorted(unread)]

    def write(self, passage: Passage, start: int, readings: list[RoleReading]) -> Writer:
        """Fills the template, and appends each finished role to `readings`."""
        forced = [start, *self.reader.vocabulary.opening]
        for role, lead in self._leads(passage).items():
            for token in (*forced, *lead):
                scores = yield token
            values: list[Argument] = []
            shares = _shares(scores, {word.ids[0] for word in passage.words} | {self.slot_end})
            empty = shares[self.slot_end]
            while (token := max(shares, key=shares.__getitem__)) != self.slot_end:
                value, more = yield from self._copy(passage, role, token, shares[token])
                values.append(value)
                if not more or len(values) == self._limit(passage, role):
                    break
                scores = yield self.separator
                shares = _shares(scores, {word.ids[0] for word in passage.words} | {self.slot_end})
            readings.append(RoleReading(role=role, candidates=values, empty=empty))
            forced = [self.slot_end]

    def _copy(
        self, passage: Passage, role: str, token: int, probability: float
    ) -> Generator[int, Tensor, tuple[Argument, bool]]:
        """Copies whole words of the passage, from `token` on. Also says whether another value follows."""
        words, longest = passage.words, self.reader.layout.longest_span
        text = [token for word in words for token in word.ids]
        edges = [0, *accumulate(len(word.ids) for word in words)]
        word_ending = {edge: number for number, edge in enumerate(edges[1:])}
        # Each place where the value so far occurs: its first word, and the position after it.
        places = [(first, edges[first] + 1) for first, word in enumerate(words) if word.ids[0] == token]
        stops = {self.separator, self.slot_end}
        while True:
            whole = [(first, word_ending[at]) for first, at in places if at in word_ending]
            places = [(first, at) for first, at in places if at < edges[min(first + longest, len(words))]]
            shares = _shares((yield token), {text[at] for _, at in places} | (stops if whole else set()))
            token = max(shares, key=shares.__getitem__)
            if whole and token in stops:
                distances = passage.distances or range(len(words))
                first, last = min(whole, key=lambda span: min(abs(distances[edge]) for edge in span))
                probability *= sum(shares[stop] for stop in stops)
                return passage.argument(role, first, last, probability), token == self.separator
            probability *= shares[token]
            places = [(first, at + 1) for first, at in places if text[at] == token]

    def _leads(self, passage: Passage) -> dict[str, tuple[int, ...]]:
        leads = templates.leads(self.reader.schema.types[passage.mention.event.type], list(passage.slots))
        return {role: self.reader.vocabulary.ids(lead) for role, lead in leads.items()}

    def _limit(self, passage: Passage, role: str) -> int:
        return most_values(self.reader, passage.mention.event.type, role)


def _shares(scores: Tensor, allowed: set[int]) -> dict[int, float]:
    """The probability of each allowed token, among those."""
    tokens = sorted(allowed)
    return dict(zip(tokens, scores[tokens].softmax(0).tolist(), strict=True))

from collections.abc import Callable, Sequence
from pathlib import Path

import pytest

from rolecall.core.documents import Document, mentions
from rolecall.core.schema import Schema
from rolecall.mile.backbone import Backbone
from rolecall.mile.passages import Layout, Reader
from rolecall.mile.training import train

from .samples import ENCODER, QUICK, corpus


@pytest.fixture(scope="session")
def encoder() -> Backbone:
    return Backbone.pretrained(ENCODER)


@pytest.fixture(scope="session")
def make_reader(encoder: Backbone) -> Callable[..., Reader]:
    def make(documents: Sequence[Document], schema: Schema | None = None, **settings: object) -> Reader:
        return Reader(
            encoder.vocabulary,
            (schema or Schema()).covering(documents),
            QUICK.model_copy(update=settings),
            Layout.of(mentions(documents), roles_per_pass=12),
            encoder.position_limit,
        )

    return make


@pytest.fixture(scope="session")
def trained(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A pointer with retrieval, both stages and held-out labels. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("mile")
    changes = {"epochs": 4, "retrieval": True, "validation": 0.1, "folds": 1, "instance_tokens": 48}
    train(corpus(45), Schema(), folder, QUICK.model_copy(update=changes))
    return folder

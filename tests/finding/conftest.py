import re
import shutil

import pytest
from scripted import attacks

from rolecall import MileSettings, Project

SMALL = MileSettings(
    backbone="sentence-transformers/all-MiniLM-L6-v2",
    frozen_layers=4,
    folds=2,
    fewest_steps=30,
    learning_rate=1e-3,
)


def reporter(asked):
    """Finds every `shelled` and `crashed`. It takes any name or count that it is shown, from any sentence."""
    if "List the events" in asked.prompt:
        kinds = {"shelled": "attack", "crashed": "crash"}
        return {
            "events": [
                {"sentence": number, "trigger": word, "type": kinds[word]}
                for number, sentence in re.findall(r"^\[(\d+)\] (.*)", asked.prompt, re.M)
                for word in re.findall("|".join(kinds), sentence)
                if f"- {kinds[word]}" in asked.prompt
            ]
        }
    text = asked.prompt.rpartition("Text: ")[2]
    if "Which of these types" in asked.prompt:
        return {"type": "flood" if "flooded" in text else "none of these"}
    patterns = {
        "attacker": r"Captain Orlov|(?<=, the )\w+(?= shelled)",
        "place": r"(?<=shelled )[A-Z]\w+|(?<=flooded )[A-Z]\w+",
        "casualties": r"three people",
    }
    return {role: re.findall(patterns.get(role, rf"\b{role}-value"), text)[:2] for role in asked.roles}


@pytest.fixture
def server(server):
    server.model = reporter
    return server


@pytest.fixture(scope="session")
def small():
    return SMALL


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("trained")) as project:
        project.train_mile(attacks(24), SMALL)
    return project.folder


@pytest.fixture
def trained(trained_folder, tmp_path):
    """A project with MILE and a detector for attacks, where `cli` looks for one."""
    shutil.copytree(trained_folder, tmp_path / "rolecall-project")
    with Project(tmp_path / "rolecall-project") as project:
        yield project

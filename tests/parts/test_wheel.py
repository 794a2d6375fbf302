"""A built wheel, installed and used outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import httpx2
import pytest
from scripted import attacks, write_jsonl

ROOT = Path(__file__).parents[2]
PACKAGES = {"src/rolecall": "rolecall"} | {
    name: f"rolecall/{name}" for name in ("agents", "core", "evals", "graph", "memory", "mile", "tools")
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, since a build leaves files behind, and a later one would pack them."""
    copy = tmp_path_factory.mktemp("source")
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    options = ["--no-deps", "--no-build-isolation", "--wheel-dir", source / "dist"]
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", *options, source], check=True)
    return next((source / "dist").glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A new environment's `bin`. Borrowing the dependencies as a plain path skips the editable link."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin" / "python"]
    subprocess.run([*pip, "install", "-q", "--no-deps", "--no-compile", wheel], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return home / "bin"


def test_the_wheel_holds_every_file_and_nothing_else(source, wheel):
    files = {
        f"{package}/{path.relative_to(source / folder)}"
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files


def test_the_installed_command_learns_extracts_and_serves_the_page(installed, server, tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    where = run(installed / "python", "-c", "import rolecall.core; print(rolecall.core.__file__)")
    assert where.startswith(os.fspath(installed.parent))
    rolecall, labels = installed / "rolecall", write_jsonl(tmp_path / "labels.jsonl", attacks(3))
    run(rolecall, "optimize", labels, "--no-mile", "--llm", "vllm:scripted", "--base-url", server.url)
    run(rolecall, "extract", labels, "--out", "report.html")
    assert "Kabul" in (tmp_path / "report.html").read_text(encoding="utf-8")

    with subprocess.Popen(
        [rolecall, "ui", "--no-browser"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as page:
        try:
            address, token = page.stdout.readline().strip().split("#token=")
            headers = {"authorization": f"Bearer {token}"}
            with httpx2.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as client:
                assert "main.js" in client.get("").text
                assert client.get("main.js").status_code == 200
                assert client.get("api/documents").json()["total"] == 3
        finally:
            page.terminate()

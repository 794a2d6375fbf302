import time

import httpx2
import pytest
from filelock import FileLock
from scripted import attack


@pytest.fixture
def client(served):
    headers = {"authorization": f"Bearer {served.access.token}"}
    with httpx2.Client(base_url=served.address, headers=headers, trust_env=False, timeout=60) as opened:
        yield opened


def edit(client, name, action, headers=None, **arguments):
    version = client.get("/api/document", params={"document": name}).json()["version"]
    body = {"document": name, "version": version, "action": action, "arguments": arguments}
    return client.post("/api/edit", json=body, headers=headers)


def learned(client):
    while (status := client.get("/api/learn").json())["state"] == "running":
        time.sleep(0.1)
    return status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"authorization": ""}, 401),
        ({"authorization": "Bearer guess"}, 401),
        ({"host": "example.test"}, 403),
        ({"host": "localhost.example.test:80"}, 403),
        ({"origin": "http://example.test"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_reading_and_writing_need_the_token_host_and_origin(project, store, client, headers, status):
    store(attack(0))
    assert client.get("/api/documents", headers=headers).status_code == status
    assert edit(client, "attack-0", "accept", headers).status_code == status
    assert project.review.counts()["done"] == 0


def test_the_page_itself_holds_no_secret_and_allows_nothing_outside(served, client):
    page = client.get("/", headers={"authorization": ""})
    assert served.address.startswith("http://127.0.0.1:")
    assert served.access.token not in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert [client.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")] == [404] * 3


def test_the_browsers_link_works_once(served, client):
    ticket = {"authorization": f"Bearer {served.one_time_link().partition('=')[2]}"}
    assert client.get("/api/project", headers=ticket).status_code == 401
    assert client.post("/ticket", headers=ticket).json() == {"token": served.access.token}
    assert client.post("/ticket", headers=ticket).status_code == 401


def test_bad_requests_get_a_plain_error(store, client):
    name = "../a b?#/é.txt"
    store(attack(0) | {"id": name})
    assert edit(client, name, "accept").json()["state"] == "done"
    refused = [
        edit(client, name, "view"),
        edit(client, name, "add_value", event="first", role="place", where=[0, 2]),
        edit(client, name, "add_value", event=0, role="place", where=[0, 999]),
        client.get("/api/document", params={"document": "other"}),
        client.get("/api/export", params={"suffix": "/../x"}),
        client.post(
            "/api/rules/edit", json={"event_type": "attack", "role": "place", "changes": {"role": 1}}
        ),
        client.post(
            "/api/rules/edit", json={"event_type": "attack", "role": "place", "changes": {"checks": ["x"]}}
        ),
        client.post("/api/chat/confirm", json={"turn": 0}),
    ]
    assert [(response.status_code, "error" in response.json()) for response in refused] == [(400, True)] * 8
    assert client.post("/api/chat", content=b" " * 1_000_001).status_code == 413
    stale = {"document": name, "version": "old", "action": "undo", "arguments": {}}
    assert client.post("/api/edit", json=stale).status_code == 409


def test_learning_can_be_stopped_and_reports_another_optimize(extracted, client):
    edit(client, "attack-0", "accept")
    assert client.post("/api/learn", json={"mile": False}).json()["state"] == "running"
    assert "already under way" in client.post("/api/learn", json={}).json()["error"]
    assert client.post("/api/learn/stop").json()["state"] == "stopped"
    with FileLock(extracted.folder / ".optimize.lock"):
        client.post("/api/learn", json={"mile": False})
        status = learned(client)
    assert (status["state"], "Another `optimize` is running" in status["message"]) == ("failed", True)


def test_ui_refuses_bad_input_before_it_makes_a_project(cli, project, tmp_path):
    (tmp_path / "schema.yaml").write_text("types:\n  attack: [place]\n")
    outcomes = [cli("ui"), cli("ui", "missing.txt", "--schema", "schema.yaml")]
    assert ([outcome.status for outcome in outcomes], project.exists) == ([2, 2], False)


def test_a_port_in_use_is_reported(cli, served):
    outcome = cli("ui", "--port", served.address.rpartition(":")[2])
    assert (outcome.status, "Give another --port" in outcome.err) == (2, True)

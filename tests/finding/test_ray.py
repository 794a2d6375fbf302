"""The Ray engine, on a real local Ray."""

import os
import signal
import threading
from ipaddress import ip_address

import pytest
from scripted import attack

from rolecall import Llm, Schema

pytest.importorskip("ray")
psutil = pytest.importorskip("psutil")

SCHEMA = Schema(types={"attack": ["attacker", "place"], "crash": ["casualties"]})
INPUTS = [
    {
        "id": f"d{n}",
        "text": attack(n)["text"] + " A van crashed, killing three people." * (n % 3 == 0),
        "n": n,
    }
    for n in range(70)
]


def test_two_workers_give_the_local_rows_on_loopback_even_when_one_is_killed(
    trained, trained_folder, server, tmp_path
):
    llm = Llm(spec="vllm:m", base_url=server.url, concurrency=1)
    sound, once, seen = server.model, threading.Lock(), {}

    def killing(asked):
        if "day 20," in asked.prompt and once.acquire(blocking=False):
            ours = psutil.Process().children(recursive=True)
            sockets = [
                (process, c) for process in ours if process.is_running() for c in process.net_connections()
            ]
            seen["listening"] = {c.laddr.ip for _, c in sockets if c.status == psutil.CONN_LISTEN}
            seen["listening"] |= {
                c.laddr.ip for c in psutil.Process().net_connections() if c.status == "LISTEN"
            }
            seen["commands"] = " ".join(part for process in ours for part in process.cmdline())
            asking = next(process for process, c in sockets if c.raddr and c.raddr.port == server.server_port)
            os.kill(asking.pid, signal.SIGKILL)
            seen["killed"] = True
        return sound(asked)

    server.model = killing
    on_ray = trained.extract(INPUTS, schema=SCHEMA, llm=llm, using="both", engine="ray")
    assert seen["killed"]
    addresses = map(ip_address, seen["listening"])
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)
    assert "UsageStatsHead" not in seen["commands"]
    assert {step.node: step.output for step in trained.trace()}["record_results"]["documents"] == 70

    # Another column makes every result stale, and the workers' replies answer the same prompts again.
    local = trained.extract([one | {"n": -1} for one in INPUTS], schema=SCHEMA, using="both")
    assert (local.reused, local.usage.calls, local.usage.cache_hits) == (0, 0, on_ray.usage.calls)
    assert [(d.id, d.events) for d in local] == [(d.id, d.events) for d in on_ray]
    assert local.events == 94

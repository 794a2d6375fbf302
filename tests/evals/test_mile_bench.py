import json

import pytest

from rolecall.core.errors import InputError, RolecallError
from rolecall.evals import mile_bench


def sales(count):
    for number in range(count):
        arguments = [{"role": "seller", "text": f"Trader {number}"}]
        event = {"type": "sale", "trigger": "sold", "arguments": arguments}
        yield json.dumps({"id": str(number), "text": f"Trader {number} sold tea.", "events": [event]})


def test_a_system_is_trained_and_measured_through_the_cli_and_the_api(tmp_path, monkeypatch):
    (tmp_path / mile_bench.LABELS).write_text("\n".join(sales(8)))
    (tmp_path / "test.jsonlines").write_text("\n".join(sales(12)))
    changes = {"backbone": "sentence-transformers/all-MiniLM-L6-v2", "learning_rate": "1e-3"}
    monkeypatch.setitem(mile_bench.SYSTEMS, "small", mile_bench.System("fast", changes))
    cli, api = mile_bench.run(tmp_path, ["small"], limit=10)
    assert (cli.through, api.through, cli.events) == ("cli", "api", 10)
    assert cli.arg_c == api.arg_c and cli.arg_c.f1 > 50
    assert cli.predictions_per_second > cli.events_per_second
    assert min(cli.training_seconds, cli.events_per_second) > 0 and cli.peak_mb > 100


def test_each_process_has_its_own_peak_memory():
    small = mile_bench.measure("-c", "print('done')")
    large = mile_bench.measure("-c", f"data = b'x' * ({small.peak_mb + 100} << 20)")
    assert small.stdout.strip() == "done"
    assert large.peak_mb >= small.peak_mb + 100


def test_failures_are_reported(tmp_path):
    with pytest.raises(RolecallError, match="out of luck"):
        mile_bench.measure("-c", "raise SystemExit('out of luck')")
    with pytest.raises(InputError, match="no system is named"):
        mile_bench.run(tmp_path, ["fastest"])
    with pytest.raises(InputError, match=mile_bench.LABELS):
        mile_bench.run(tmp_path)

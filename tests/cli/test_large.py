from pathlib import Path

import pytest


@pytest.fixture
def parts(save, homes):
    homes.loc[7, "price"] = None
    Path("parts").mkdir()
    save(homes[:100], "parts/1.csv"), save(homes[100:], "parts/2.csv")
    return "parts"


def test_a_stream_of_parts(run, fit, refuse, parts):
    result = fit(parts, "price", "--stream", "--epochs", 100)
    assert "from 2 files" in result.err
    assert "Left out 1 row" in result.err
    scores = run("evaluate", "m", parts, "--json").json
    assert scores["model"]["rmse"] < scores["baseline"]["rmse"] / 2
    assert "--ordered" in refuse("fit", parts, "-t", "price", "-o", "m", "--stream", "--order-by", "sold")


def test_a_checkpoint_serves_only_its_own_fit(fit, parts):
    fit(parts, "price", "--checkpoint", "kept", output="first")
    fit(parts, "price", "--checkpoint", "kept", output="resumed")
    assert Path("first").read_bytes() == Path("resumed").read_bytes()
    with pytest.raises(AssertionError, match=r"Error: .*other settings"):
        fit(parts, "price", "--checkpoint", "kept", "--seed", 1)


def test_a_fit_on_a_running_cluster(run, fit, parts):
    from distributed import LocalCluster

    quiet = {"processes": False, "dashboard_address": None, "host": "127.0.0.1", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **quiet) as cluster:
        fit(parts, "price", "--scheduler", cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count > 0
    assert len(run("predict", "m", parts).frame) == 200

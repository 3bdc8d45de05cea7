"""Lost workers, clusters that cannot be used, Ctrl-C, and the command line."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from importlib.metadata import version

import dask.config
import pytest
from cluster_support import LOOPBACK, assert_matches, both, problem, trust
from distributed import LocalCluster
from support import Recorder, run_srlc, write_files

import srlc


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kill(client, address):
    """Its nanny starts another, under a new address."""
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
    eventually(lambda: address not in client.nthreads())


def test_workers_killed_in_the_middle_of_a_solve_and_of_counting(client, splitting):
    class Killer(Recorder):
        victim = None

        def progress(self, stage, fraction):
            if stage == "Solving" and not self.victim:
                (self.victim,) = client.who_has(spread.ground.holdings[1:2])[spread.ground.holdings[1].key]
                kill(client, self.victim)

    rlr = srlc.parse("target m(u)\nlikes(u, x): 0.5", "rlr")
    counted = both(rlr, {"likes": [(u, x) for u in range(9) for x in range(u)], "m_targets": list(range(9))}, client)
    counted[1].task().each(lambda task, item: None, range(3))  # every worker now holds the facts
    local, spread = both(*problem(trust), client, killer := Killer())
    assert_matches(spread.infer(), local)
    assert killer.victim
    assert counted[1].infer().rows("m") == counted[0].infer().rows("m")
    client.wait_for_workers(3)


def test_ctrl_c_frees_the_cluster(client, tmp_path):
    """A chain of linear hinges, at this tolerance, keeps one worker in one task for minutes."""
    files = {
        "m.psl": "1: Next(A, B) & On(A) -> On(B)\n1.5: Next(A, B) & On(B) -> On(A)",
        "data/Next.txt": "".join(f"{a}\t{a + 1}\n" for a in range(100_000)),
        "data/On_obs.txt": "0\t0.9\n100000\t0.1\n",
        "data/On_targets.txt": "".join(f"{a}\n" for a in range(1, 100_000)),
    }
    write_files(tmp_path, files)

    def running():
        found = client.run(lambda dask_worker: [str(key) for key in dask_worker.active_keys])
        return [key for keys in found.values() for key in keys]

    arguments = ["infer", "m.psl", "--data", "data", "--tolerance", "1e-12", "--scheduler", client.scheduler.address]
    command = [sys.executable, "-m", "srlc", *arguments]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  # a background job inherits it ignored
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=restore) as process:
        try:
            eventually(lambda: any("solve_whole" in key for key in running()))
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1].strip() == "error: interrupted"
        finally:
            process.kill()
    assert process.returncode == 130
    eventually(lambda: not running())


def test_the_command_line_gives_the_local_answer(client, tmp_path):
    srlc.copy_example("karate", tmp_path / "k")
    arguments = "infer", "k/karate.psl", "--data", "k/data", "--json", "--scheduler", client.scheduler.address
    done = run_srlc(*arguments, cwd=tmp_path)
    expected = srlc.load(tmp_path / "k/karate.psl").compile(tmp_path / "k/data").infer().objective
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["objective"] == pytest.approx(expected)


def test_dask_is_not_imported_without_a_cluster():
    code = (
        "import srlc, srlc.cli, sys; srlc.parse('1: !T(A)').compile({'T_targets': ['a']}).infer(); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "srlc.psl.program" in modules and not {"dask", "distributed", "srlc.cluster"} & set(modules)


def test_an_unreachable_scheduler():
    model, tables = problem(trust)
    with socket.socket() as reserved, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(srlc.InputError, match="cannot reach a Dask scheduler at `tcp://127"):
            model.compile(tables, client=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_a_cluster_without_workers():
    model, tables = problem(trust)
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        dask.config.set({"srlc.wait-for-workers": "0.1s"}),
        pytest.raises(srlc.InputError, match="has no workers"),
    ):
        model.compile(tables, client=empty.scheduler_address, monitor=Recorder())


def test_a_worker_with_another_version(client, tmp_path):
    write_files(tmp_path, {"srlc-0.0.1.dist-info/METADATA": "Name: srlc\nVersion: 0.0.1\n"})
    (model, tables), worker, folder = problem(trust), min(client.nthreads()), str(tmp_path)
    client.run(lambda: sys.path.insert(0, folder), workers=[worker])
    try:
        with pytest.raises(
            srlc.InputError, match=f"{worker} has srlc 0.0.1, and this process has srlc {version('srlc')}"
        ):
            model.compile(tables, client=client)
    finally:
        client.run(lambda: sys.path.remove(folder), workers=[worker])


def test_a_rule_beyond_the_workers_memory_is_refused(client):
    model = srlc.parse("1: N(A) & N(B) & N(C) & T(A) & T(B) -> T(C)")
    with pytest.raises(srlc.InputError, match=r"too large.*the budget is 5\.6 GB"):
        model.compile({"N": list(range(2000)), "T_targets": list(range(2000))}, client=client)

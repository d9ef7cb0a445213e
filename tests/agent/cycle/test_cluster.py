import os
import subprocess
import time
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from pathlib import Path

import pytest

from agent.config import DaemonSettings, DaskSettings, load_config
from agent.cycle.run import run_cycle
from agent.cycle.workers import fit_executor
from benchmarks.fleet import dask_cluster
from connectors.errors import InputError
from models.errors import FitFailed
from tests.agent.world import SHOP
from tests.servers import program, until


def on(address, minutes=5, **tls):
    return fit_executor(DaemonSettings(dask=DaskSettings(address=address, **tls), fit_minutes=minutes))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('address = "tcp://scheduler.invalid:8786"', "tls://"),
        ('address = "tls://scheduler.invalid:8786"', "tls_ca_file and tls_cert"),
        ('address = "tcp://127.0.0.1:8786"\ntls_ca_file = "ca.pem"\ntls_cert = "own.pem"', "tls://"),
        ('address = "scheduler"', "such as"),
        ('adress = "tcp://127.0.0.1:8786"\naddress = "tcp://127.0.0.1:8786"', "did you mean address"),
    ],
)
def test_settings_that_would_leave_sales_unprotected_are_refused(tmp_path, table, message):
    (tmp_path / "config.toml").write_text(f"[daemon.dask]\n{table}\n")
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "config.toml")


@pytest.mark.system
@pytest.mark.parametrize("database", [None])
def test_a_fit_outlives_the_worker_that_began_it(api_shop, tmp_path):
    def announced(fn, *args):
        (tmp_path / f"began-{os.getpid()}").touch()
        return fn(*args)

    def began():
        return {int(path.name.removeprefix("began-")) for path in tmp_path.glob("began-*")}

    class Announcing(Executor):
        def submit(self, fn, /, *args):
            return fits.submit(announced, fn, *args)

    api_shop.clock.skip(days=1)
    with (
        dask_cluster.running(workers=2) as cluster,
        ThreadPoolExecutor() as threads,
        on(cluster.address) as fits,
    ):
        cycle = threads.submit(run_cycle, api_shop.agent, SHOP, Announcing())
        (first,) = until(began)
        next(worker for worker in cluster.workers if worker.pid == first).kill()
        assert cycle.result() is None
        assert began() == {worker.pid for worker in cluster.workers}
    assert (api_shop.state.fit_failures, api_shop.state.health["scored_days"]) == (0, 1)


@pytest.mark.system
def test_no_worker_no_scheduler_and_a_stop_each_end_a_fit_clearly():
    with dask_cluster.running() as cluster, on(cluster.address) as fits:
        with on(cluster.address, minutes=0.01) as hasty, pytest.raises(FitFailed, match="no Dask worker"):
            hasty.submit(abs, -1).result()
        waiting = fits.submit(abs, -1)
        time.sleep(1)
        cluster.scheduler.kill()
        with pytest.raises(FitFailed, match="Dask scheduler"):
            waiting.result()
        cluster.start_scheduler()
        cluster.add_worker()
        assert fits.submit(abs, -2).result() == 2
        with pytest.raises(FileNotFoundError):
            fits.submit(Path.read_text, cluster.folder / "absent").result()
        endless = fits.submit(time.sleep, 600)
        fits.shutdown()
        with pytest.raises(CancelledError):
            endless.result()


@pytest.mark.system
def test_over_tls_only_a_certificate_of_the_clusters_own_authority_gets_in(tmp_path):
    def certificate(name):
        cert, key = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", "-days", "2"]
        subprocess.run([program("openssl"), *request, "-out", cert, "-keyout", key], check=True)
        return cert, key

    (cert, key), (other_cert, other_key) = certificate("ours"), certificate("other")
    options = [
        "--protocol",
        "tls",
        "--tls-ca-file",
        str(cert),
        "--tls-cert",
        str(cert),
        "--tls-key",
        str(key),
    ]
    with dask_cluster.running(workers=1, options=options) as cluster:
        with on(cluster.address, tls_ca_file=cert, tls_cert=cert, tls_key=key) as fits:
            assert fits.submit(os.getpid).result() == cluster.workers[0].pid
        with (
            on(cluster.address, tls_ca_file=cert, tls_cert=other_cert, tls_key=other_key) as fits,
            pytest.raises(FitFailed, match="can't be reached"),
        ):
            fits.submit(os.getpid).result()

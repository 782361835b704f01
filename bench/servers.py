"""Debian's servers under load, for `real`. Each listens on loopback or on a socket in its own directory."""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .harness import ROOT, Bench, Command

Target = Iterator[Command]  # yields what follows `c2c run`, while that can be run
HOT_ROW = "UPDATE counts SET hits = hits + 1 WHERE id = 1;"
TABLE = "CREATE TABLE counts (id int PRIMARY KEY, hits bigint); INSERT INTO counts VALUES (1, 0);"


@contextlib.contextmanager
def running(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(server: subprocess.Popen[bytes], is_up: Callable[[], bool]) -> None:
    while not is_up():
        if server.poll() is not None:
            raise SystemExit(f"{server.args!r} ended with status {server.returncode}")
        time.sleep(0.05)


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def under_load(server: subprocess.Popen[bytes], load: Command, warming_seconds: int = 1) -> Target:
    with running(load):
        time.sleep(warming_seconds)
        yield ["-p", str(server.pid)]


def memcached(bench: Bench) -> Target:
    address = bench.data / "memcached.socket"
    address.unlink(missing_ok=True)
    with running(["memcached", "-u", getpass.getuser(), "-t", "2", "-s", address]) as server:
        wait_for(server, address.exists)
        yield from under_load(server, [ROOT / "examples/memcached_load.py", address])


def postgresql(bench: Bench) -> Target:
    """It refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        user: Any = {"cwd": home} | ({} if os.getuid() else {"user": "postgres"})
        subprocess.run([programs / "initdb", "--no-sync", "-U", "bench", "data"], check=True,
                       capture_output=True, **user)
        with running([programs / "postgres", "-D", "data", "-k", home, "-h", "", "-c", "fsync=off"], **user) as server:
            address, script = f"host={home} user=bench dbname=postgres", bench.data / "hot_row.sql"
            wait_for(server, lambda: succeeds("psql", address, "-c", TABLE))
            script.write_text(HOT_ROW)
            yield from under_load(server, ["pgbench", "-n", "-c16", "-T600", "-f", script, address])


def tomcat(bench: Bench) -> Target:
    """A web server in Java, as it is set up at first."""
    port = free_port()
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory, "home")
        subprocess.run(["tomcat10-instance-create", "-p", str(port), "-c", str(free_port()), home], check=True,
                       capture_output=True)
        settings = home / "conf/server.xml"
        settings.write_text(settings.read_text().replace("<Connector ", '<Connector address="127.0.0.1" '))
        (home / "webapps/ROOT").mkdir()
        (home / "webapps/ROOT/index.html").write_text("Hello")
        environment = os.environ | {"CATALINA_BASE": str(home)}
        with running(["/usr/share/tomcat10/bin/catalina.sh", "run"], env=environment) as server:
            wait_for(server, lambda: succeeds("wrk", "-t1", "-c1", "-d1", f"http://127.0.0.1:{port}/"))
            yield from under_load(server, ["wrk", "-t1", "-c64", "-d600", f"http://127.0.0.1:{port}/index.html"], 6)


def etcd(bench: Bench) -> Target:
    """A store in Go. Its own profile of mutexes is at /debug/pprof/mutex."""
    port, script = free_port(), bench.data / "put.lua"
    address = f"http://127.0.0.1:{port}"
    script.write_text("""wrk.method = "POST"; wrk.body = '{"key": "a2V5", "value": "dmFsdWU="}'""")
    with tempfile.TemporaryDirectory() as home, running(
            ["etcd", "--data-dir", home, "--enable-pprof", "--listen-client-urls", address, "--advertise-client-urls",
             address, "--listen-peer-urls", f"http://127.0.0.1:{free_port()}"]) as server:
        wait_for(server, lambda: succeeds("wrk", "-t1", "-c1", "-d1", f"{address}/health"))
        yield from under_load(server, ["wrk", "-t1", "-c64", "-d600", "-s", script, f"{address}/v3/kv/put"])


def nginx(bench: Bench) -> Target:
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)
        Path(home, "index.html").write_text("Hello")
        Path(home, "nginx.conf").write_text(
            f"daemon off; worker_processes 2; pid {home}/pid; events {{}} "
            f"http {{ access_log off; server {{ listen 127.0.0.1:{port} reuseport; root {home}; }} }}")
        with running(["/usr/sbin/nginx", "-e", "stderr", "-c", f"{home}/nginx.conf"]) as server:
            wait_for(server, Path(home, "pid").exists)
            yield from under_load(server, ["wrk", "-t1", "-c64", "-d600", f"http://127.0.0.1:{port}/index.html"])


def redis(bench: Bench) -> Target:
    port = str(free_port())
    with running(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--io-threads", "2"]) as server:
        wait_for(server, lambda: succeeds("redis-cli", "-p", port, "ping"))
        yield from under_load(server, ["redis-benchmark", "-p", port, "-t", "set", "-l", "-q"])

"""Write steadily through faults, then check every promise. The run has three parts:

  processes  servers, a projector and Postgres are killed, frozen or made read-only, and connections are cut
  failovers  Patroni's primary is killed, and its synchronous standby takes over
  tenants    one org misbehaves while another is timed

python -m benchmarks.faults [PART…] --faults 1000 --failovers 10 --seed 1
"""

import argparse
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx2
import psycopg

from benchmarks import tenants
from benchmarks.cluster import (
    DECISIS,
    ENVIRONMENT,
    READ_TIMEOUT,
    Deployment,
    deploy,
    is_ready,
    kill_postmaster,
    wait_for,
)
from benchmarks.patroni import start_cluster
from benchmarks.proxy import Link, Proxy, Trap, lose_answer, lose_commit
from benchmarks.writers import KEYS, NAMESPACES, Writer, check_log, check_view, read_log
from decisis.store.embedded import EmbeddedPostgres

PARTS = ("processes", "failovers", "tenants")
WRITERS = 16


@dataclass
class Report:
    faults: Counter[str] = field(default_factory=Counter[str])
    counts: Counter[str] = field(default_factory=Counter[str])
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    problems: list[str] = field(default_factory=list[str])

    def __str__(self) -> str:
        lines = [f"{self.faults.total()} faults"]
        lines += [f"  {count:>7,}  {name}" for name, count in sorted(self.faults.items())]
        lines += ["Counts", *(f"  {count:>7,}  {name}" for name, count in sorted(self.counts.items()))]
        lines += ["Seconds (median, worst)"]
        lines += [f"  {statistics.median(all_):7.2f} {max(all_):7.2f}  {name}" for name, all_ in self.seconds.items()]
        lines += [f"{len(self.problems)} problems", *self.problems[:50]]
        return "\n".join(lines)


Fault = tuple[str, Callable[[], object]]


class Run:
    """Writers at work on a deployment, and the check of what they were told."""

    def __init__(self, deployment: Deployment, http: httpx2.Client, seed: int, pause: float) -> None:
        self.report = Report()
        self.deployment, self.http = deployment, http
        self.urls = list(deployment.servers)
        self.random = random.Random(seed)
        self._done = threading.Event()
        self._writers = [Writer(number, seed, self.urls, self._done, pause) for number in range(WRITERS)]

    def inject(self, round_: list[Fault], faults: int) -> Report:
        """Goes through the round again and again, each time in another seeded order."""
        began = time.monotonic()
        for writer in self._writers:
            writer.start()
        try:
            while left := faults - self.report.faults.total():
                for name, fault in self.random.sample(round_, min(left, len(round_))):
                    self.see_writes()
                    time.sleep(self.random.uniform(0, 0.3))
                    fault()
                    self.report.faults[name] += 1
                    self.deployment.wait_until_started()
                done, problems, took = self.report.faults.total(), len(self.report.problems), time.monotonic() - began
                latest = f"; the latest: {self.report.problems[-1]}" if problems else ""
                print(f"{done} of {faults} faults, {took:.0f} s, {problems} problems{latest}", file=sys.stderr)
            self.see_writes()
        finally:
            self._done.set()
        wait_for("the writers to finish", lambda: not any(writer.is_alive() for writer in self._writers))
        self.report.problems += self._check()
        self.report.counts["seconds in all"] = round(time.monotonic() - began)
        return self.report

    def _acknowledged(self) -> int:
        return sum(len(writer.acknowledged) for writer in self._writers)

    def see_writes(self) -> float:
        before = self._acknowledged()
        return wait_for("writes to go on", lambda: self._acknowledged() >= before + WRITERS)

    def _check(self) -> Iterator[str]:
        counts, url = self.report.counts, self.urls[0]
        counts["writes acknowledged"] = self._acknowledged()
        for writer in self._writers:
            counts.update(writer.counts)
            yield from writer.problems
        for namespace in NAMESPACES:
            events = list(read_log(self.http, url, namespace))
            counts["events"] += len(events)
            writes = [it for writer in self._writers for it in writer.acknowledged if it.namespace == namespace]
            yield from (f"{namespace}: {problem}" for problem in check_log(events, writes))
            wait_for("the views to catch up", partial(self._views_are_current, namespace))
            for key in KEYS:
                yield from check_view(self.http, url, namespace, key)
        yield from self._verify()
        for child in self.deployment.children:
            log = child.log.read_text("utf-8")
            if "Traceback" in log:
                yield f"{child.log.stem} logged an error:\n{log[log.index('Traceback') :][:3000]}"

    def _views_are_current(self, namespace: str) -> bool:
        status = self.http.post(f"{self.urls[0]}/v1/views.status", json={"namespace": namespace})
        return not any(view["lag"] or view["error"] for view in status.raise_for_status().json()["views"])

    def _verify(self) -> Iterator[str]:
        flags = ["--database-url", self.deployment.url, "--data-dir", str(self.deployment.folder)]
        command = [*DECISIS, "verify", *flags]
        verify = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=5 * READ_TIMEOUT)
        self.report.counts["passes of `decisis verify`"] += verify.returncode == 0
        if verify.returncode:
            yield f"`decisis verify` failed:\n{verify.stdout}{verify.stderr}"


class ProcessFaults:
    def __init__(self, run: Run, postgres: EmbeddedPostgres, proxy: Proxy) -> None:
        self._run, self._postgres, self._proxy = run, postgres, proxy
        cuts: list[Fault] = [
            ("every connection cut", proxy.cut_all),
            ("connection cut before a commit", partial(self._cut, lose_commit)),
            ("connection cut between a commit and its answer", partial(self._cut, lose_answer)),
        ]
        self.round: list[Fault] = [
            ("server killed", self._kill_server),
            ("both servers killed between a commit and its answer", self._kill_servers_at_commit),
            ("projector killed", run.deployment.projector.kill_and_restart),
            ("projector suspended", self._suspend_projector),
            ("Postgres killed", partial(self._outage, "down", self._postgres_down)),
            ("Postgres frozen", partial(self._outage, "frozen", proxy.frozen)),
            ("Postgres read-only", partial(self._outage, "read-only", self._read_only)),
            *cuts,
            *cuts,
        ]

    def _kill_server(self) -> None:
        self._run.deployment.servers[self._run.random.choice(self._run.urls)].kill_and_restart()

    def _suspend_projector(self) -> None:
        """Writes go on, and a read either includes one that was just acknowledged or says that it is stale."""
        run, key = self._run, {"namespace": "probe", "memory_key": "suspended"}
        with run.deployment.projector.suspended():
            run.see_writes()
            written = run.http.post(f"{run.urls[0]}/v1/memory.set", json=key | {"value": str(run.random.random())})
            read = run.http.post(f"{run.urls[1]}/v1/memory.get", json=key)
        if written.is_success and read.is_success:
            run.report.counts["reads that said stale"] += read.json()["stale"]
            if not read.json()["stale"] and read.json()["position"] < written.json()["position"]:
                run.report.problems.append("a read missed an acknowledged write, and did not say stale")

    def _kill_servers_at_commit(self) -> None:
        """Only its Idempotency-Key can tell the retry of such a write from a new one."""
        servers = self._run.deployment.servers.values()

        def commit_and_kill(link: Link, commit: bytes) -> None:
            # The proxy cannot tell whose link this is, so it is every server that dies.
            for server in servers:
                server.kill()
            lose_answer(link, commit)

        self._cut(commit_and_kill)
        for server in servers:
            server.kill_and_restart()

    def _cut(self, trap: Trap) -> None:
        wait_for("a commit", self._proxy.at_commit(trap).is_set)

    @contextmanager
    def _postgres_down(self) -> Generator[None]:
        pid = self._postgres.postmaster_pid
        assert pid
        kill_postmaster(pid)
        yield
        self._postgres.revive()

    @contextmanager
    def _read_only(self) -> Generator[None]:
        with psycopg.connect(self._run.deployment.url, autocommit=True) as admin:
            admin.execute("ALTER DATABASE decisis SET default_transaction_read_only = on")
            self._proxy.cut_all()  # the setting reaches only new sessions
            yield
            admin.execute("ALTER DATABASE decisis RESET default_transaction_read_only")

    def _outage(self, state: str, outage: Callable[[], AbstractContextManager[None]]) -> None:
        http, urls, report = self._run.http, self._run.urls, self._run.report
        asked = [("memory.set", {"namespace": "probe", "memory_key": "k", "value": "v"})]
        asked += [] if state == "read-only" else [("decision.list", {})]

        def ask(url: str, op: str, body: dict[str, str]) -> None:
            began = time.monotonic()
            try:
                response = http.post(f"{url}/v1/{op}", json=body)
            except httpx2.TransportError as error:  # the run goes on, since its check is still worth having
                return report.problems.append(f"{op} got no answer while Postgres was {state}: {error!r}")
            report.seconds[f"to a 503 while Postgres is {state}"].append(time.monotonic() - began)
            if response.status_code != 503 or "retry-after" not in response.headers:
                report.problems.append(f"{op} got {response.status_code} while Postgres was {state}")
            return None

        with outage(), ThreadPoolExecutor(len(urls) * len(asked)) as threads:
            for answered in [threads.submit(ask, url, op, body) for url in urls for op, body in asked]:
                answered.result()
            wait_for("/readyz to fail", lambda: not any(is_ready(http, url) for url in urls))
        took = wait_for("recovery", lambda: all(is_ready(http, url) for url in urls))
        report.seconds[f"until every server is ready, once Postgres is no longer {state}"].append(took)


@contextmanager
def _workplace() -> Generator[tuple[Path, httpx2.Client]]:
    with (
        tempfile.TemporaryDirectory(prefix="decisis-faults-") as folder,
        httpx2.Client(timeout=60, verify=False) as http,
    ):
        yield Path(folder), http


def fault_run(faults: int, seed: int, pause: float = 0.1) -> Report:
    with _workplace() as (folder, http):
        postgres = EmbeddedPostgres(folder)
        with postgres as url, Proxy(url) as proxy, deploy(url, proxy.url, folder) as deployment:
            run = Run(deployment, http, seed, pause)
            return run.inject(ProcessFaults(run, postgres, proxy).round, faults)


def failover_run(failovers: int, seed: int, pause: float = 0.1) -> Report:
    """The servers are given every host in one URL, and nobody restarts them."""
    with (
        _workplace() as (folder, http),
        start_cluster(folder) as cluster,
        deploy(cluster.url, cluster.url, folder) as deployment,
    ):
        run = Run(deployment, http, seed, pause)

        def fail_over(name: str, with_its_patroni: bool) -> Fault:
            def fault() -> None:
                cluster.settled()
                began = time.monotonic()
                cluster.kill_primary(with_its_patroni=with_its_patroni)
                run.report.seconds[f"until the standby is promoted ({name})"].append(time.monotonic() - began)
                run.report.seconds["from then until writes go on"].append(run.see_writes())

            return name, fault

        round_ = [fail_over("primary killed", False), fail_over("primary and its Patroni killed", True)]
        return run.inject(round_, failovers)


def tenant_run(names: list[str], seconds: float) -> list[str]:
    """Prints a table, and returns the problems. A time past its target is marked there, and is no problem."""
    print("The quiet org's 99th percentiles, each against its own at rest", tenants.HEADING, sep="\n")
    problems: list[str] = []
    for trial in tenants.trials(names, seconds):
        print(trial, flush=True)
        problems += trial.problems
    print(f"{len(problems)} problems", *problems, sep="\n")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all three, unless named")
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--failovers", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1, help="decides the order of faults and each writer's writes")
    parser.add_argument("--pause", type=float, default=0.1, help="a writer's mean seconds between writes")
    parser.add_argument("--tenant", action="append", choices=tenants.MISBEHAVIOURS, help="only this misbehaviour")
    parser.add_argument("--seconds", type=float, default=15, help="for which the quiet org is timed in each state")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if min(given.faults, given.failovers) < 1 or given.pause < 0:
        parser.error("--faults and --failovers must be at least 1, and --pause at least 0")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it cleans up
    parts, problems = given.parts or PARTS, list[str]()
    for part, run, count in (("processes", fault_run, given.faults), ("failovers", failover_run, given.failovers)):
        if part in parts:
            report = run(count, given.seed, given.pause)
            print(report, flush=True)
            problems += report.problems
    if "tenants" in parts:
        problems += tenant_run(given.tenant or list(tenants.MISBEHAVIOURS), given.seconds)
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()

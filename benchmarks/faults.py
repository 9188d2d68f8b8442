"""Write steadily while processes are killed and connections cut, then check every promise.

python -m benchmarks.faults --faults 200 --seed 1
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
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.cluster import DECISIS, ENVIRONMENT, READ_TIMEOUT, Cluster, is_ready, start_cluster, wait_for
from benchmarks.proxy import Link, Trap, lose_answer, lose_commit
from benchmarks.writers import KEYS, NAMESPACES, Writer, check_log, check_view, read_log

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


class Run:
    def __init__(self, cluster: Cluster, http: httpx2.Client, seed: int, pause: float) -> None:
        self.report = Report()
        self._cluster, self._http = cluster, http
        self._urls = list(cluster.servers)
        self._random = random.Random(seed)
        self._done = threading.Event()
        self._writers = [Writer(number, seed, self._urls, self._done, pause) for number in range(WRITERS)]
        self._faults = {
            "server killed": self._kill_server,
            "both servers killed between a commit and its answer": self._kill_server_at_commit,
            "projector killed": cluster.projector.kill_and_restart,
            "Postgres killed": self._kill_postgres,
            "every connection cut": cluster.proxy.cut_all,
            "connection cut before a commit": partial(self._cut, lose_commit),
            "connection cut between a commit and its answer": partial(self._cut, lose_answer),
        }

    def inject(self, faults: int) -> None:
        """Each round of ten has every kind of kill once and of cut twice, in a seeded order."""
        round_ = [*self._faults, *(name for name in self._faults if " cut" in name)]
        for writer in self._writers:
            writer.start()
        try:
            while left := faults - self.report.faults.total():
                for name in self._random.sample(round_, min(left, len(round_))):
                    self._see_writes()
                    time.sleep(self._random.uniform(0, 0.3))
                    self._faults[name]()
                    self.report.faults[name] += 1
                    self._cluster.wait_until_started()
                print(f"{self.report.faults.total()} of {faults} faults", file=sys.stderr)
            self._see_writes()
        finally:
            self._done.set()
        wait_for("the writers to finish", lambda: not any(writer.is_alive() for writer in self._writers))

    def _acknowledged(self) -> int:
        return sum(len(writer.acknowledged) for writer in self._writers)

    def _see_writes(self) -> None:
        before = self._acknowledged()
        wait_for("writes to go on", lambda: self._acknowledged() >= before + WRITERS)

    def _kill_server(self) -> None:
        self._cluster.servers[self._random.choice(self._urls)].kill_and_restart()

    def _kill_server_at_commit(self) -> None:
        """Only its Idempotency-Key can tell the retry of such a write from a new one."""
        servers = self._cluster.servers.values()

        def commit_and_kill(link: Link, commit: bytes) -> None:
            # The proxy cannot tell whose link this is, so it is every server that dies.
            for server in servers:
                server.kill()
            lose_answer(link, commit)

        wait_for("a commit", self._cluster.proxy.at_commit(commit_and_kill).is_set)
        for server in servers:
            server.kill_and_restart()

    def _cut(self, trap: Trap) -> None:
        wait_for("a commit", self._cluster.proxy.at_commit(trap).is_set)

    def _kill_postgres(self) -> None:
        self._cluster.kill_postgres()
        for url in self._urls:
            wait_for("/readyz to fail", lambda url=url: not is_ready(self._http, url))
            for op, body in (("decision.list", {}), ("decision.reaffirm", {"memory_key": "absent"})):
                began = time.monotonic()
                response = self._http.post(f"{url}/v1/{op}", json=body)
                self.report.seconds["to a 503 while Postgres is down"].append(time.monotonic() - began)
                if response.status_code != 503 or "retry-after" not in response.headers:
                    self.report.problems.append(f"{op} got {response.status_code} while Postgres was down")
        self._cluster.postgres.revive()
        took = wait_for("recovery", lambda: all(is_ready(self._http, url) for url in self._urls))
        self.report.seconds["from Postgres being back to every server being ready"].append(took)

    def check(self) -> Iterator[str]:
        counts, url = self.report.counts, self._urls[0]
        counts["writes acknowledged"] = self._acknowledged()
        for writer in self._writers:
            counts.update(writer.counts)
            yield from writer.problems
        for namespace in NAMESPACES:
            events = list(read_log(self._http, url, namespace))
            counts["events"] += len(events)
            writes = [it for writer in self._writers for it in writer.acknowledged if it.namespace == namespace]
            yield from (f"{namespace}: {problem}" for problem in check_log(events, writes))
            wait_for("the views to catch up", partial(self._views_are_current, namespace))
            for key in KEYS:
                yield from check_view(self._http, url, namespace, key)
        yield from self._verify()
        for child in (*self._cluster.servers.values(), self._cluster.projector):
            log = child.log.read_text("utf-8")
            if "Traceback" in log:
                yield f"{child.log.stem} logged an error:\n{log[log.index('Traceback') :][:3000]}"

    def _views_are_current(self, namespace: str) -> bool:
        status = self._http.post(f"{self._urls[0]}/v1/views.status", json={"namespace": namespace})
        return not any(view["lag"] or view["error"] for view in status.raise_for_status().json()["views"])

    def _verify(self) -> Iterator[str]:
        flags = ["--database-url", self._cluster.url, "--data-dir", str(self._cluster.folder)]
        command = [*DECISIS, "verify", *flags]
        verify = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=5 * READ_TIMEOUT)
        self.report.counts["passes of `decisis verify`"] += verify.returncode == 0
        if verify.returncode:
            yield f"`decisis verify` failed:\n{verify.stdout}{verify.stderr}"


def fault_run(faults: int, seed: int, pause: float = 0.1) -> Report:
    with (
        tempfile.TemporaryDirectory(prefix="decisis-faults-") as folder,
        start_cluster(Path(folder)) as cluster,
        httpx2.Client(timeout=60, verify=False) as http,
    ):
        began = time.monotonic()
        run = Run(cluster, http, seed, pause)
        run.inject(faults)
        run.report.problems += run.check()
        run.report.counts["seconds in all"] = round(time.monotonic() - began)
        return run.report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="decides the order of faults and each writer's writes")
    parser.add_argument("--pause", type=float, default=0.1, help="a writer's mean seconds between writes")
    given = parser.parse_args()
    if given.faults < 1 or given.pause < 0:
        parser.error("--faults must be at least 1, and --pause at least 0")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it cleans up
    report = fault_run(given.faults, given.seed, given.pause)
    print(report)
    sys.exit(bool(report.problems))


if __name__ == "__main__":
    main()

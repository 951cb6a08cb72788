#!/usr/bin/env python3
"""Measures kgend and the store: lookups, latency, start-up, memory, export and import.

The stored winners are copies of one real result under other sizes, in a private database.
"""

import argparse
import json
import random
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any


def request(method: str, params: dict[str, Any], number: int = 1) -> bytes:
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def get(m: int, number: int = 1, size: int = 64, wait: bool = False) -> bytes:
    problem = {"op": "gemm", "dtype": "f32", "m": m, "n": size, "k": size}
    return request("get", {"device": "cpu", "wait": wait, "problem": problem}, number)


class Client:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        deadline = time.monotonic() + 60
        while self.socket.connect_ex(str(path)) != 0:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no daemon at {path}")
            time.sleep(0.0002)
        self.replies = self.socket.makefile("rb")

    def call(self, line: bytes) -> Any:
        self.socket.sendall(line)
        return json.loads(self.replies.readline())["result"]

    def pipeline(self, lines: list[bytes]) -> float:
        """Lookups a second. Every reply must be a tuned result."""
        sender = threading.Thread(target=self.socket.sendall, args=(b"".join(lines),))
        chunks, left = [], len(lines)
        start = time.perf_counter()
        sender.start()
        while left:
            chunks.append(self.socket.recv(1 << 16))
            if not chunks[-1]:
                raise ConnectionError("the daemon hung up")
            left -= chunks[-1].count(b"\n")
        seconds = time.perf_counter() - start
        sender.join()
        if b"".join(chunks).count(b'"tuned":true') != len(lines):
            raise RuntimeError("a stored winner was not served")
        return round(len(lines) / seconds)

    def latencies(self, lines: list[bytes], pause: float) -> dict[str, float]:
        times = []
        for line in lines:
            start = time.perf_counter()
            self.socket.sendall(line)
            self.replies.readline()
            times.append((time.perf_counter() - start) * 1e6)
            if pause:
                time.sleep(pause)
        cuts = statistics.quantiles(times, n=100)
        return {"p50_us": round(cuts[49]), "p99_us": round(cuts[98])}


class Bench:
    def __init__(self, programs: Path, folder: Path, winners: int) -> None:
        self.programs, self.folder, self.winners = programs, folder, winners
        self.socket = folder / "kgen.sock"
        self.random = random.Random(1)

    @contextmanager
    def daemon(self, database: Path, budget: float) -> Iterator[tuple[Client, int]]:
        options = [f"--socket={self.socket}", f"--db={database}", f"--budget={budget}"]
        process = subprocess.Popen([self.programs / "kgend", *options], stderr=subprocess.DEVNULL)
        try:
            yield Client(self.socket), process.pid
        finally:
            process.terminate()
            process.wait()
            with closing(sqlite3.connect(database)) as db, db:
                db.execute("DELETE FROM queue")

    def database(self, winners: int) -> Path:
        path = self.folder / f"{winners}.db"
        if path.exists():
            return path
        with self.daemon(path, 0.5) as (client, _):
            client.call(get(2, wait=True))
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE winners SET provisional = 0")
            device, problem, *rest = db.execute("SELECT * FROM winners WHERE tuned").fetchone()
            keys = sorted(problem.replace('"m":2,', f'"m":{m},') for m in range(3, winners + 2))
            marks = ",".join("?" * (len(rest) + 2))
            rows = ((device, key, *rest) for key in keys)
            db.executemany(f"INSERT INTO winners VALUES ({marks})", rows)
        return path

    def stored(self, count: int, among: int) -> list[bytes]:
        return [get(2 + self.random.randrange(among), number) for number in range(count)]

    def lookups(self) -> dict[str, Any]:
        every = [get(2 + index, index) for index in range(self.winners)]
        self.random.shuffle(every)
        with self.daemon(self.database(self.winners), 1) as (client, pid):
            client.call(get(2))
            figures = {
                "per_second_over_1000_problems": client.pipeline(self.stored(100_000, 1000)),
                "one_at_a_time": client.latencies(self.stored(3000, 1000), 0),
                "per_second_each_winner_once": client.pipeline(every),
            }
            status = Path(f"/proc/{pid}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0])
            return figures | {"peak_resident_mib": round(peak / 1024, 1)}

    def while_tuning(self) -> dict[str, Any]:
        with self.daemon(self.database(self.winners), 600) as (client, _):
            waiter, unseen = Client(self.socket), random.SystemRandom()
            for _ in range(8):
                waiter.socket.sendall(get(unseen.randrange(300, 3000), size=384, wait=True))
            time.sleep(0.5)
            figures = client.latencies(self.stored(3000, self.winners), 0.0005)
            return figures | {"tuning": client.call(request("status", {}))["queue"]["running"]}

    def start_up(self) -> dict[str, Any]:
        database = self.database(self.winners)
        figures = {}
        for name, line in ("stored_kernel_ms", get(2)), ("status_ms", request("status", {})):
            times = []
            for _ in range(7):
                start = time.perf_counter()
                with self.daemon(database, 1) as (client, _):
                    client.call(line)
                    times.append((time.perf_counter() - start) * 1e3)
            figures[name] = round(statistics.median(times), 1)
        return figures

    def transfer(self) -> dict[str, Any]:
        figures = {}
        tune = self.programs / "kgen-tune"
        for winners in self.winners, 10 * self.winners:
            source, export = self.database(winners), self.folder / "export.jsonl"
            with tempfile.TemporaryDirectory(dir=self.folder) as fresh, export.open("wb") as out:
                start = time.perf_counter()
                subprocess.run([tune, "export", "--db", source], stdout=out, check=True)
                middle = time.perf_counter()
                command = [str(tune), "import", "--db", f"{fresh}/new.db", str(export)]
                subprocess.run(command, capture_output=True, check=True)
                end = time.perf_counter()
            figures[str(winners)] = {
                "export_s": round(middle - start, 3),
                "import_s": round(end - middle, 3),
            }
        return figures


def main() -> None:
    parts = ["lookups", "while_tuning", "start_up", "transfer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    parser.add_argument("--winners", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, help="keep the databases here between runs")
    parser.add_argument("--only", action="append", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.bin, arguments.folder or Path(scratch), arguments.winners)
        for part in arguments.only or parts:
            print(json.dumps({part: getattr(bench, part)()}), flush=True)


if __name__ == "__main__":
    main()

"""The package as a user gets it: built by pip, in a new environment, starting its own daemon."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAM = """
import kgen, numpy
a = numpy.arange(12, dtype="float32").reshape(3, 4)
assert (kgen.matmul(a, a.T, wait=True) == a @ a.T).all()
"""


def stop_daemon(folder):
    for path in folder.rglob("kgen.sock"):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(path))
            os.kill(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED), signal.SIGTERM)


def test_an_installed_wheel_tunes_and_runs():
    with tempfile.TemporaryDirectory(prefix="kgen-test-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        environment = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith("KGEN_") and key != "PYTHONPATH"
        } | {"XDG_RUNTIME_DIR": name, "KGEN_DB": f"{name}/kgen.db", "KGEN_BUDGET": "1"}

        def run(*command):
            return subprocess.check_output(command, env=environment, cwd=folder, text=True)

        run(sys.executable, "-m", "venv", "venv")
        run("venv/bin/pip", "install", "--quiet", ROOT)
        try:
            run("venv/bin/python", "-c", PROGRAM)
            stored = json.loads(run("venv/bin/kgen-tune", "list", "--json"))
        finally:
            stop_daemon(folder)
        assert stored["problem"]["k"] == 4
        assert stored["time_us"] > 0

        package = metadata.Distribution.at(next(folder.rglob("kgen-*.dist-info")))
        assert package.entry_points.select(group="torch_dynamo_backends").names == {"kgen"}
        assert "kgen/py.typed" in map(str, package.files)

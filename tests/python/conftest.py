import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_daemon():
    """Frozen, so that no background tuning competes with the tests."""
    with tempfile.TemporaryDirectory(prefix="kgen-test-") as folder:
        socket = Path(folder, "kgen.sock")
        kgend = Path(os.environ["KGEN_BUILD"], "bin", "kgend")
        command = [kgend, "--frozen", "--socket", socket, "--db", Path(folder, "kgen.db")]
        with subprocess.Popen(command) as daemon:
            while not socket.exists():
                assert daemon.poll() is None
                time.sleep(0.01)
            os.environ["KGEN_SOCKET"] = str(socket)
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(folder, "inductor"))
            yield
            daemon.terminate()

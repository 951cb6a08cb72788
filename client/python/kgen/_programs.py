"""Puts the programs that the wheel carries on the PATH."""

import os
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    os.execv(Path(__file__).with_name(name), [name, *sys.argv[1:]])


def kgend() -> NoReturn:
    _become("kgend")


def kgen_tune() -> NoReturn:
    _become("kgen-tune")

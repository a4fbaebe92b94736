"""Running `transformer-edu` as a user does: in a process of its own, so that its start-up counts too."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from transformer_edu import Translator


def command(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "transformer_edu", *map(str, arguments)])


def train_on_tatoeba(options: str) -> tuple[Translator, float]:
    """What `train` makes with these options, and the seconds that the whole command takes."""
    with tempfile.TemporaryDirectory() as folder:
        out, started = Path(folder, "model.safetensors"), time.perf_counter()
        command("train", "--corpus", "tatoeba", *options.split(), "--out", out)
        seconds = time.perf_counter() - started
        return Translator.load(out), seconds

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import contextlib, ctypes, signal, time
from corrobot.stopping import PATIENCE, stoppable

signal.signal(signal.SIGINT, signal.{usual})
def send():
    signal.raise_signal({number})
with stoppable():
    try:
        {way}
        time.sleep(8 * PATIENCE)
        print("went on")
    finally:
        time.sleep(3 * PATIENCE)
        print("cleaned up")
"""


def run(way, number, usual="default_int_handler"):
    script = SCRIPT.format(way=way, number=int(number), usual=usual)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize(
    "way", ["send()", "ctypes.CFUNCTYPE(None)(send)()", "with contextlib.suppress(BaseException): send()"]
)
def test_a_signal_ends_a_command_quietly_wherever_it_lands(way, number, code):
    assert run(way, number) == (code, "cleaned up\n", "")


def test_an_ignored_signal_stays_ignored():
    assert run("send()", signal.SIGINT, "SIG_IGN") == (0, "went on\ncleaned up\n", "")

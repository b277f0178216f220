"""What the command does on a terminal. A run lasts as long as we keep its stdin open."""

import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import termios

import pytest


@pytest.fixture
def waiting_run(command):
    """A run that waits for its input and has drawn its progress bar, and a function to await more text."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = bytearray()

    def await_text(text):
        while text not in shown:
            assert select.select([screen], [], [], 60)[0], shown
            shown.extend(os.read(screen, 4096))

    env = {"PYTHONPATH": os.environ["PYTHONPATH"], "TERM": "xterm"}
    streams = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": terminal}
    # A shell has its background jobs ignore Ctrl-C, and the tests may be one.
    words = [shutil.which("env"), "--default-signal=INT", command, "--diff", "-"]
    with subprocess.Popen(words, env=env, text=True, **streams) as process:
        await_text(b"0/1 files")
        yield process, await_text
    os.close(screen)
    os.close(terminal)


def test_a_long_run_shows_progress_and_then_a_coloured_diff(waiting_run, kernel):
    process, await_text = waiting_run
    process.communicate(kernel)
    await_text(b"\x1b[31m-\tbfe.u32")
    await_text(b"1 of 1 file would change")


def test_ctrl_c_ends_it(waiting_run):
    process, _ = waiting_run
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT


def test_under_run_ctrl_c_is_the_programs_to_handle_and_comes_once(command):
    program = (
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]); print('ready', flush=True);"
        "signal.sigwait([signal.SIGINT]); print('again:', signal.sigtimedwait([signal.SIGINT], 0.5))"
    )
    child, screen = pty.fork()
    if child == 0:
        os.execv(command, [command, "run", sys.executable, "-c", program])
    with os.fdopen(screen, "r+b", buffering=0) as terminal:
        assert b"ready" in terminal.readline()
        terminal.write(b"\x03")
        assert b"again: None" in terminal.readline()
        assert os.waitpid(child, 0)[1] == 0

import subprocess
import sys

from hostlatch.system.processes import is_alive


def test_asking_whether_a_process_lives_does_not_disturb_it():
    command = [sys.executable, "-S", "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert is_alive(process.pid)
        process.communicate(b"\n")
        assert process.returncode == 0
        assert not is_alive(process.pid)
    assert not is_alive(999_999_996)

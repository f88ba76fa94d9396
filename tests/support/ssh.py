"""A real sshd on loopback, which admits this user with a key made for the test."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support.processes import Running, free_port


@contextmanager
def sshd(folder):
    """Its `ssh` is a client that uses none of the user's own files, and leads every name here."""
    folder.mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    (folder / "server").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\n"
        f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nAuthenticationMethods publickey\n"
    )
    (folder / "known").write_text(f"test {(folder / 'host.pub').read_text()}")
    (folder / "client").write_text(
        f"HostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/user\nIdentitiesOnly yes\n"
        f"HostKeyAlias test\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
        "ExitOnForwardFailure yes\n"
    )
    client = folder / "ssh"
    client.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/client "$@"\n')
    client.chmod(0o700)
    if os.geteuid() == 0:  # The package leaves this folder to the service manager.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    with Running(["/usr/sbin/sshd", "-De", "-f", folder / "server"]) as server:
        server.wait_for("Server listening")
        yield SimpleNamespace(port=port, ssh=client)

"""Another computer: a real sshd on loopback."""

import getpass
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.tools import eventually, free_port, program


def script(device, name, text):
    (folder := device.home / "bin").mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)
    device.variables["PATH"] = f"{folder}{os.pathsep}{device.variables['PATH']}"


@pytest.fixture
def far_home(device, tmp_path):
    """The home of the host `build`. Both ends get files of their own, since ssh takes no notice of HOME."""
    sshd, ssh, port = program("sshd", "/usr/sbin/sshd"), program("ssh"), free_port()
    (far := tmp_path / "far home").mkdir()
    for key in ("host", "user"):
        subprocess.run(
            [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True
        )
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        f'PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\nLogLevel ERROR\nSetEnv "HOME={far}"\n'
        'ForceCommand echo Welcome; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "config").write_text(
        f"Host build\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\n"
        f"IdentityFile {tmp_path}/user\n"
        f"IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {tmp_path}/known\n"
    )
    script(device, "ssh", f'exec {ssh} -F {tmp_path}/config "$@"')
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)

    def is_up():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([sshd, "-D", "-e", "-f", tmp_path / "sshd_config"]) as server:
        try:
            eventually(is_up)
            device.sshd = server
            yield far
        finally:
            server.terminate()

"""Runs inside a site during a run, and checks what a site can and cannot reach."""

import socket
import ssl
import subprocess
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def fleet_api_speaks_tls() -> None:
    context = ssl.create_default_context(cafile="/site/ca.crt")
    context.set_alpn_protocols(["h2"])  # gRPC runs on HTTP/2
    with context.wrap_socket(
        socket.create_connection(("server", 9092), 30), server_hostname="server"
    ) as tls:
        assert tls.selected_alpn_protocol() == "h2"
    print("ok: the Fleet API speaks HTTP/2 over TLS, with a certificate that the site trusts")


def control_api_is_closed() -> None:
    try:
        socket.create_connection(("server", 8000), 30).close()
    except ConnectionRefusedError:
        print("ok: the port that accepts code is closed to a site")
    else:
        raise AssertionError("A site can reach the Control API.")


def holds_its_own_key_alone() -> None:
    mounted = sorted(path.name for path in Path("/site").rglob("*"))
    assert mounted == ["ca.crt", "key"], mounted
    assert not any(Path(folder).exists() for folder in ("/checkout", "/federation", "/server"))
    print("ok: a site holds its own key and no other")


def unregistered_key_is_refused() -> None:
    key, path = ec.generate_private_key(ec.SECP384R1()), Path("/tmp/unregistered")
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    command = [
        *("timeout", "--kill-after=5", "120"),
        "flower-supernode",
        "--superlink=server:9092",
        "--root-certificates=/site/ca.crt",
        f"--auth-supernode-private-key={path}",
        "--port=9095",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as node:
        assert node.stderr
        outcomes = ("Failed to activate SuperNode", "SuperNode ID")
        outcome = next((each for line in node.stderr for each in outcomes if each in line), None)
        node.terminate()  # a refused SuperNode does not exit
    assert outcome == outcomes[0], outcome
    print("ok: a node with an unregistered key is refused")


if __name__ == "__main__":
    fleet_api_speaks_tls()
    control_api_is_closed()
    holds_its_own_key_alone()
    unregistered_key_is_refused()

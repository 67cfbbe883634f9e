"""The certificates of a deployment."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from deploy.keys import Authority


def shake_hands(folder, host):
    authority = Authority(folder)
    (folder / "server.crt").write_bytes(authority.certify(folder / "server.key", ["server", "::1"]))
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server.load_cert_chain(folder / "server.crt", folder / "server.key")
    site = ssl.create_default_context(cadata=authority.certificate.decode())
    near, far = socket.socketpair()
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: server.wrap_socket(far, server_side=True).close())
        with site.wrap_socket(near, server_hostname=host) as tls:
            return tls.getpeercert()["subject"]


@pytest.mark.parametrize("host", ["server", "::1"])
def test_a_strict_client_trusts_the_server_under_each_of_its_names(tmp_path, host):
    assert shake_hands(tmp_path, host) == ((("commonName", "fedsieve server"),),)


def test_it_refuses_another_name(tmp_path):
    with pytest.raises(ssl.SSLCertVerificationError, match="Hostname mismatch"):
        shake_hands(tmp_path, "other")

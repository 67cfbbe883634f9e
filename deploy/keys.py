"""Makes a federation's certificates and its sites' keys. A key that exists is kept."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA384
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
    load_ssh_private_key,
)

_AUTHORITY = x509.Name.from_rfc4514_string("CN=fedsieve authority")
_SERVER = x509.Name.from_rfc4514_string("CN=fedsieve server")
_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True,
    crl_sign=False,
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    encipher_only=False,
    decipher_only=False,
)


def site_key(path: Path) -> bytes:
    """The public half of the key at `path`, as `flwr supernode register` reads it."""
    key = _key(path, PrivateFormat.OpenSSH)
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)


class Authority:
    """Signs the server's certificate. Sites trust this authority and no other."""

    def __init__(self, folder: Path) -> None:
        self._key = _key(folder / "ca.key", PrivateFormat.PKCS8)
        path = folder / "ca.crt"
        if not path.exists():
            powers = x509.BasicConstraints(ca=True, path_length=0), _SIGNS_CERTIFICATES
            path.write_bytes(self._sign(_AUTHORITY, self._key, *powers, years=10))
        self.certificate = path.read_bytes()

    def certify(self, key_path: Path, hosts: Iterable[str]) -> bytes:
        """A server certificate for the key at `key_path`, valid for these names or addresses."""
        names = x509.SubjectAlternativeName(map(_general_name, hosts))
        return self._sign(_SERVER, _key(key_path, PrivateFormat.PKCS8), names, years=1)

    def _sign(
        self,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        *extensions: x509.ExtensionType,
        years: int,
    ) -> bytes:
        now = datetime.now(UTC)
        # Python's ssl verifies strictly, which demands these two and an authority's key usage.
        own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        issuers = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        draft = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(_AUTHORITY)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))  # another host's clock may lag
            .not_valid_after(now + timedelta(days=365 * years))
            .add_extension(own, critical=False)
            .add_extension(issuers, critical=False)
        )
        for extension in extensions:
            draft = draft.add_extension(extension, critical=True)
        return draft.sign(self._key, SHA384()).public_bytes(Encoding.PEM)


def _key(path: Path, form: PrivateFormat) -> ec.EllipticCurvePrivateKey:
    if not path.exists():
        fresh = ec.generate_private_key(ec.SECP384R1())
        path.write_bytes(fresh.private_bytes(Encoding.PEM, form, NoEncryption()))
    load = load_ssh_private_key if form == PrivateFormat.OpenSSH else load_pem_private_key
    key = load(path.read_bytes(), password=None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError(f"{path} is no elliptic-curve key. Delete it to get a new one.")
    return key


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)

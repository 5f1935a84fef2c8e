"""PEM files for TLS tests."""

from pathlib import Path
from typing import NamedTuple

import trustme


class Certificates(NamedTuple):
    ca: Path
    server_cert: Path
    server_key: Path
    client_cert: Path
    client_key: Path


def make_certificates(folder):
    """A new CA, with a certificate for a server on loopback and one for a client."""
    files = Certificates(*(folder / f"{name}.pem" for name in Certificates._fields))
    ca = trustme.CA()
    ca.cert_pem.write_to_path(files.ca)
    for issued, cert, key in [
        (ca.issue_cert("localhost", "127.0.0.1"), files.server_cert, files.server_key),
        (ca.issue_cert("client.test"), files.client_cert, files.client_key),
    ]:
        issued.cert_chain_pems[0].write_to_path(cert)
        issued.private_key_pem.write_to_path(key)
    return files

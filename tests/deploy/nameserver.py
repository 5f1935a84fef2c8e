"""Stands in for the DNS of Compose or Kubernetes, where a name has an address for each replica."""

import socket
import socketserver
import struct
import threading
from contextlib import contextmanager

_HEADER = struct.Struct("!2s5H")
_RECORD = struct.Struct("!3HIH4s")
_ANSWER, _NO_SUCH_NAME = 0x8180, 0x8183
_QUESTION_NAME = 0xC000 | _HEADER.size  # a pointer to it
_TYPE_A = _CLASS_INTERNET = 1


@contextmanager
def nameserver(addresses):
    """Answers for any name with what the list holds at the time. Yields its own address."""

    def answer(request, asker, _):
        query, channel = request
        name_end = query.index(0, _HEADER.size) + 1
        (kind,) = struct.unpack_from("!H", query, name_end)
        records = [
            _RECORD.pack(_QUESTION_NAME, kind, _CLASS_INTERNET, 1, 4, socket.inet_aton(address))
            for address in addresses
            if kind == _TYPE_A
        ]
        flags = _ANSWER if addresses else _NO_SUCH_NAME
        header = _HEADER.pack(query[:2], flags, 1, len(records), 0, 0)
        channel.sendto(b"".join([header, query[_HEADER.size : name_end + 4], *records]), asker)

    with socketserver.UDPServer(("127.0.0.1", 0), answer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()

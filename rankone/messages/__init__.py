"""The library's types as protobuf messages, and back. The server and the client share these."""

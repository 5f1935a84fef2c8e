"""The calls: from bytes on the wire to the engine and back."""

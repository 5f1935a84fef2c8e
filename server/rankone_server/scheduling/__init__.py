"""Which calls are taken, and where their work runs."""

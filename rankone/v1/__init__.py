"""Version 1 of the contract: `inference.proto` and the stubs generated from it."""

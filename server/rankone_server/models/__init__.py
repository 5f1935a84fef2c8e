"""The models that the server holds, and how they are loaded."""

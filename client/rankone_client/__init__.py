"""The client library and the `rankone` command."""

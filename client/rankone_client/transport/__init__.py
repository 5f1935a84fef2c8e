"""How queries reach a server, and their answers come back."""

"""MAP inference in a field that no one process holds."""

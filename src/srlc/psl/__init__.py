"""The Python API for PSL."""

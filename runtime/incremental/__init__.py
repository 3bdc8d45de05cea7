"""A solved field whose potentials can be looked up by variable, replaced, and solved again locally."""

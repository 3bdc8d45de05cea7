"""MAP inference in a hinge-loss field by consensus ADMM."""

from srlc.runtime.admm.solver import Solver, load_kernels

__all__ = ["Solver", "load_kernels"]

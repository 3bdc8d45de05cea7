"""MAP inference in a hinge-loss field by consensus ADMM."""

from srlc.runtime.admm.native import load_kernels
from srlc.runtime.admm.solver import Solver

__all__ = ["Solver", "load_kernels"]

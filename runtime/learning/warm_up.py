"""Loading the default learner's kernels before they are needed."""

import numpy as np

from srlc.runtime.field import Block, Field, Kind
from srlc.runtime.learning.potentials import Potentials
from srlc.runtime.learning.smooth import SmoothMap


def load_kernels() -> None:
    """Run each kernel once, on a field of one potential."""
    block = Block(Kind.SQUARED, np.zeros((1, 1), np.int32), np.ones((1, 1)), np.zeros(1), np.zeros(1, np.int32))
    smooth = SmoothMap(Potentials.of(Field(1, 1, (block,))))
    smooth.pull_back(smooth.solve(np.ones(1), 1.0))

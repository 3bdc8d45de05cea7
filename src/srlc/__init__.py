"""Statistical relational learning: PSL and RLR over one fact database.

model = srlc.load("trust.psl")
result = model.compile({"Knows": knows, "Trusts_targets": pairs}).infer()
result["Trusts"]
"""

from srlc.compiler.facts.computed import Computed
from srlc.compiler.monitor import Monitor, SrlcWarning
from srlc.examples import copy_example, list_examples
from srlc.grammar.diagnostics import Diagnostic, InputError, SrlcError
from srlc.interface import Model, Program, Result, SolveError
from srlc.loading import load, parse

__all__ = [
    "Computed",
    "Diagnostic",
    "InputError",
    "Model",
    "Monitor",
    "Program",
    "Result",
    "SolveError",
    "SrlcError",
    "SrlcWarning",
    "copy_example",
    "list_examples",
    "load",
    "parse",
]


def __getattr__(name: str) -> object:
    """`RlrClassifier` imports scikit-learn, which takes a second, so only those who use it wait."""
    if name == "RlrClassifier":
        from srlc.rlr.estimator import RlrClassifier

        return RlrClassifier
    raise AttributeError(f"module 'srlc' has no attribute {name!r}")

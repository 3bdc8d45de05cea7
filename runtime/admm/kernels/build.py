"""Turns the entry kernels into one object file that stands without Numba's runtime."""

import typing
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types

from srlc.runtime.admm.kernels import epochs, presolve

ENTRIES = (
    presolve.join_variables,
    presolve.take_census,
    presolve.number_variables,
    presolve.place_rows,
    presolve.merge_rows,
    presolve.redirect_slots,
    presolve.cut_pieces,
    presolve.add_weights,
    epochs.solve_components,
)


def machine_code(machine: llvm.TargetMachine) -> bytes:
    """An object file with a C function `srlc_NAME(arguments*)` for each entry."""
    module = llvm.parse_assembly("")
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for entry in ENTRIES:
        compiled = _c_function(entry)
        part = llvm.parse_assembly(compiled.inspect_llvm())
        for symbol in (*part.functions, *part.global_variables):
            if symbol.name == compiled.native_name:
                symbol.name = f"srlc_{entry.__name__}"
            elif not symbol.is_declaration:
                symbol.linkage = "internal"
        module.link_in(part)

    # With the whole program in view, LLVM sees that nothing raises, and drops the calls that would report it.
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_dead_arg_elimination_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    needed = [function.name for function in module.functions if function.name.startswith(("numba_", "NRT_"))]
    if needed:
        raise RuntimeError(f"a kernel allocates or raises: it needs {needed}")
    return machine.emit_object(module)


def _c_function(entry: Any) -> Any:
    hints = typing.get_type_hints(entry.py_func)
    arguments = types.Tuple([_numba_type(hint) for name, hint in hints.items() if name != "return"])

    def call(packed: Any) -> None:
        entry(*packed[0])

    return numba.cfunc(types.void(types.CPointer(arguments)), error_model="numpy")(call)


def _numba_type(hint: Any) -> Any:
    if hint in (int, float):
        return numba.typeof(hint())
    if hasattr(hint, "_fields"):
        return types.BaseTuple.from_types([_numba_type(part) for part in typing.get_type_hints(hint).values()], hint)
    while typing.get_args(hint):  # the scalar type is the innermost argument of NDArray
        hint = typing.get_args(hint)[-1]
    return types.CPointer(numba.from_dtype(hint))

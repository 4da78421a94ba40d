"""LLVM text to machine code that lives as long as its owner."""

from __future__ import annotations

import functools
import weakref
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from tyval._core.kernels import dispatch
from tyval._engine.native import forking

if tuple(int(part) for part in llvmlite.__version__.split(".")[:2]) < (0, 45):
    raise ImportError(f"found llvmlite {llvmlite.__version__}")

# llvmlite holds this around every call of LLVM, whoever makes it, finalisers included.
forking.LOCKS.append(llvm.ffi.lib._lock)

_PROCESSORS = {"baseline": "x86-64", "avx2": "x86-64-v3"}


@functools.cache
def _processor() -> tuple[str, str]:
    """The name and the features to compile for: the host's, unless the CPU level in use is below its best."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    level = dispatch.current_level()
    if level != dispatch.supported_levels()[-1]:
        return _PROCESSORS[level], ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _optimise(module: Any, machine: Any) -> None:
    with llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2)) as builder:
        passes = builder.getModulePassManager()
        try:
            passes.run(module, builder)
        finally:
            # `close` frees nothing here: the class inherits an empty `_dispose` ahead of this one.
            llvm.NewPassManager._dispose(passes)
            passes.detach()


def _close(engine: Any, context: Any) -> None:
    # The engine owns the module, which must go before its context does.
    engine.close()
    context.close()


class MachineCode:
    """A compiled module. `keeps` is whatever its code has the address of."""

    def __init__(self, text: str, keeps: list[Any], optimises: bool) -> None:
        self._keeps = keeps
        self._engine: Any = None
        name, features = _processor()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(name, features, jit=True)
        # A context of its own, so that its types and constants go with it.
        context = llvm.create_context()
        module = llvm.parse_assembly(text, context)
        try:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            if optimises:
                _optimise(module, machine)
            self._engine = llvm.create_mcjit_compiler(module, machine)
        finally:
            if self._engine is None:
                module.close()
        # Not `__del__`: the collector finalises the members of a cycle in any order, and would take in the context.
        weakref.finalize(self, _close, self._engine, context).atexit = False
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))

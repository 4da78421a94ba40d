"""LLVM text to machine code that lives as long as its owner."""

from __future__ import annotations

import functools
import platform
from typing import Any

import llvmlite
from llvmlite import binding as llvm

from tyval._core.kernels import dispatch

if tuple(int(part) for part in llvmlite.__version__.split(".")[:2]) < (0, 45):
    raise ImportError(f"found llvmlite {llvmlite.__version__}")

_PROCESSORS = {"baseline": "x86-64", "avx2": "x86-64-v3"}


@functools.cache
def _processor() -> tuple[str, str]:
    """The name and the features to compile for: the host's, unless the CPU level in use is below its best."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    level = dispatch.current_level()
    if level != dispatch.supported_levels()[-1] and platform.machine() == "x86_64":
        return _PROCESSORS[level], ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


class MachineCode:
    """A compiled module. `keeps` is whatever its code has the address of."""

    def __init__(self, text: str, keeps: list[Any], optimises: bool) -> None:
        self._keeps = keeps
        self._engine: Any = None
        name, features = _processor()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(name, features, jit=True)
        # A context of its own, so that its types and constants go with it.
        self._context = llvm.create_context()
        module = llvm.parse_assembly(text, self._context)
        try:
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            if optimises:
                builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
                with builder, builder.getModulePassManager() as passes:
                    passes.run(module, builder)
            self._engine = llvm.create_mcjit_compiler(module, machine)
        finally:
            if self._engine is None:
                module.close()
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))

    def __del__(self) -> None:
        # The engine owns the module, which must go before its context does.
        if self._engine is not None:
            self._engine.close()

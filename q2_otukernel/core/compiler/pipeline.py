"""Optimise each loop once, as a whole.

numba optimises every function that a loop calls and makes machine code of it, then does
both again inside each caller. Only the outermost code ever runs, so here a function that
Python cannot call is only linked into its callers.
"""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, compiler, compiler_machinery
from numba.core.codegen import JITCodeLibrary

# numba's names for the code that unpacks Python's arguments, for the variables in which
# it notes each function's Python objects, and for this package's functions.
_WRAPPER = "wrapper"
_ENVIRONMENT = "_ZN08NumbaEnv"
_OURS = "@_ZN12q2_otukernel"
_SMALL_STEP_LINES = 600  # of LLVM's text


class Compiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        # numba holds its one lock here, so nobody else's compiling sees these changes.
        with (
            _replaced(self.state.targetctx.codegen(), "_library_class", _Library),
            # numba 0.59 pretty-prints its flags at every pass, for a log that is off.
            _replaced(compiler_machinery, "pformat", repr),
            _no_collection(),
        ):
            return super().compile_extra(function)


class _Library(JITCodeLibrary):
    _called_from_python = False

    def add_ir_module(self, module: ir.Module) -> None:
        if module.name == _WRAPPER:
            self._called_from_python = True
            # It runs once a call, and is often longer than the loop.
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(module)

    def _set_compiled_object(self, value: bytes) -> None:
        # A callee that comes from the cache is whole, and brings its machine code.
        self._called_from_python = True
        super()._set_compiled_object(value)

    def _optimize_final_module(self) -> None:
        if self._called_from_python or self._is_small_step():
            with _no_runtime_unrolling():
                super()._optimize_final_module()

    def _is_small_step(self) -> bool:
        """Such a step costs little to optimise, and LLVM unrolls it better by itself."""
        text = str(self._final_module)
        return _OURS in text and text.count("\n") < _SMALL_STEP_LINES

    def _finalize_final_module(self) -> None:
        if self._called_from_python:
            super()._finalize_final_module()
            return
        # numba goes on to write to the function's variable, so that alone must exist.
        stub = self._codegen._create_empty_module(self.name)
        for variable in self._final_module.global_variables:
            if variable.name.startswith(_ENVIRONMENT):
                copy = ir.GlobalVariable(stub, cgutils.voidptr_t, variable.name)
                copy.linkage, copy.initializer = "common", cgutils.voidptr_t(None)
        self._codegen._add_module(binding.parse_assembly(str(stub)))
        self._finalized = True


@contextlib.contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name, None)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextlib.contextmanager
def _no_runtime_unrolling() -> Iterator[None]:
    """Copying loops of unknown length takes a fifth of the compiling, and gains nothing.

    LLVM has one such switch for the process, so other packages get it back.
    """
    binding.set_option("", "-unroll-runtime=false")
    try:
        yield
    finally:
        binding.set_option("", "-unroll-runtime=true")


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Pause the garbage collector, which would walk QIIME 2's objects again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()

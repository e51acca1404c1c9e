"""Routines: SIMD functions that kernels call through an address.

An engine is slow to compile and a routine is quick. So whatever depends on the metric or the dtype
is a routine, and each engine is compiled once.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, get_args

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic as untyped_intrinsic

from nearkin.kernels import simd
from nearkin.kernels.jit import DiskCache

intrinsic: Callable[[Any], Callable[..., int]] = untyped_intrinsic

_WORD = ir.IntType(64)
_loaded_libraries: list[Any] = []


class _RoutineCodec(caching.CodeLibraryCacheImpl):
    _filename_prefix: Any = "routine"


@cache
def target_has(feature: str) -> bool:
    """Whether the CPU that Numba compiles for, which need not be this one, has a feature."""
    *_, features = cpu_target.target_context.codegen().magic_tuple()
    return f"+{feature}" in features.split(",")


@global_compiler_lock
def trace(emit: Callable[..., Any], name: str, variant: dict[str, Any]) -> Any:
    """Compile one variant of a routine into a Numba code library."""
    parameters = [
        parameter.annotation
        for parameter in inspect.signature(emit).parameters.values()
        if parameter.kind is not parameter.KEYWORD_ONLY
    ]
    library = cpu_target.target_context.codegen().create_library(name)
    library.enable_object_caching()
    module = library.create_ir_module(name)
    function = ir.Function(module, ir.FunctionType(_WORD, [_WORD] * len(parameters)), name)
    builder = ir.IRBuilder(function.append_basic_block())
    with simd.emitting(builder):
        arguments = [
            simd.Value(word, np.int64)
            if kind is simd.Value
            else simd.Pointer(builder.inttoptr(word, cgutils.voidptr_t), get_args(kind)[1])
            for word, kind in zip(function.args, parameters, strict=True)
        ]
        result = emit(*arguments, **variant)
        builder.ret(_WORD(0) if result is None else result.node)
    library.add_ir_module(module)
    library.finalize()
    return library


def routine(emit: Callable[..., Any]) -> Callable[..., int]:
    """Turn SIMD code into a function from its keyword-only arguments to a compiled address."""
    disk = DiskCache(emit, _RoutineCodec)

    @cache
    @global_compiler_lock
    def address(**variant: Any) -> int:
        name = "_".join([emit.__name__, *map(str, variant.values())])
        library = disk.load_overload(name, cpu_target.target_context)
        if library is None:
            library = trace(emit, name, variant)
            disk.save_overload(name, library)
        _loaded_libraries.append(library)
        return int(library.get_pointer_to_function(name))

    address.emit = emit  # type: ignore[attr-defined]
    return address


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a routine with a tuple of integers and contiguous arrays."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = [
            builder.ptrtoint(context.make_array(kind)(context, builder, value).data, _WORD)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        function_type = ir.FunctionType(_WORD, [_WORD] * len(words))
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), words)

    return types.int64(types.int64, arguments), generate

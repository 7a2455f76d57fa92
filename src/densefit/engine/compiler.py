"""LLVM modules to machine code in this process, through a cache on disk."""

import contextlib
import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs
from llvmlite import ir

from densefit.atomic import replacing
from densefit.engine.target import Target, host

ENTRY = "kernel"
_DIGEST_BYTES = hashlib.sha256().digest_size

_lock = threading.Lock()
_loaded: dict[str, Any] = {}


def machine_code(identity: str, build: Callable[[], ir.Module]) -> int:
    """The address of the module's entry function. `identity` must determine what `build` writes."""
    key = hashlib.sha256(_fingerprint() + identity.encode()).hexdigest()
    with _lock:
        if key not in _loaded:
            library = llvm.JITLibraryBuilder().add_object_img(_cached_object(key, build))
            _loaded[key] = library.add_current_process().export_symbol(ENTRY).link(_linker(), key)
    return _loaded[key][ENTRY]


def compile_module(module: ir.Module, target: Target) -> bytes:
    """An optimised object file. Kernels are vectorised and unrolled by hand, so LLVM does neither."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, reloc="pic", codemodel="small"
    )
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(parsed, passes)
    return machine.emit_object(parsed)


def _cached_object(key: str, build: Callable[[], ir.Module]) -> bytes:
    # A cache that cannot be read or written costs only the time to compile.
    with contextlib.suppress(OSError, RuntimeError):
        stored = (_cache_folder() / key).read_bytes()
        if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest():
            return stored[_DIGEST_BYTES:]
    _announce()
    compiled = compile_module(build(), host())
    with contextlib.suppress(OSError, RuntimeError):
        _cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        with replacing(_cache_folder() / key) as file:
            file.write(hashlib.sha256(compiled).digest() + compiled)
    return compiled


def _cache_folder() -> Path:
    """Raises RuntimeError for a user with no home, where older platformdirs would give a folder named "~"."""
    return Path(os.environ.get("DENSEFIT_CACHE_DIR") or platformdirs.user_cache_dir("densefit")).expanduser()


@functools.cache
def _fingerprint() -> bytes:
    """Everything besides a kernel's own arguments that shapes its code, so none is ever stale."""
    package = Path(__file__).parent.parent
    sources = sorted([*package.glob("engine/*.py"), *package.glob("formula/*.py")])
    digest = hashlib.sha256(repr((host(), llvmlite.__version__)).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.digest()


@functools.cache
def _linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler()


@functools.cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("densefit: compiling for this processor, once", file=sys.stderr)

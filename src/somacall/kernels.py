"""The decorator for Numba kernels, with a disk cache that is safe to ship.

Numba's own cache falls short in two ways. It watches only the file that defines a kernel, so a changed
callee or constant in another module would leave stale machine code behind; and it ignores a cache that
it cannot write to, so a read-only container would compile in every task.

Only Numba's private names can mend the second for one package, or shorten its compiling. pyproject.toml caps its
version for that reason, and a cache that does not prove to be stamped as asked is not used: that costs time, never
a wrong result.
"""

import gc
import hashlib
import mmap
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
_OPTIONS = {"nopython": True, "boundscheck": None, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}
_COMPILING = "somacall: compiling for this processor. That takes up to a minute, and is kept for later runs."
_IMPORT = re.compile(r"^from somacall\.([\w.]+) import (\w+)?", re.MULTILINE)


@cache
def _imports(source: Path) -> frozenset[Path]:
    modules = (name for parent, child in _IMPORT.findall(source.read_text("utf-8"))
               for name in (parent, f"{parent}.{child}"))  # fmt: skip
    files = (_PACKAGE / f"{module.replace('.', '/')}.py" for module in modules)
    return frozenset(file for file in files if file.is_file())


@cache
def _stamp(source: Path) -> bytes:
    """A digest of a module and of every module of the package that it imports, at any remove."""
    return hashlib.sha256(source.read_bytes() + b"".join(map(_stamp, sorted(_imports(source))))).digest()


class _Stamped:
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, source)  # type: ignore[call-arg]
        self.source = Path(source)

    def get_source_stamp(self) -> bytes:
        return _stamp(self.source)

    def get_disambiguator(self) -> str:
        return "checked" if numba.config.BOUNDSCHECK else "fast"


class _Chosen(_Stamped, caching.UserProvidedCacheLocator):
    """The folder named by NUMBA_CACHE_DIR."""


class _Installed(_Stamped, caching.InTreeCacheLocator):
    """Beside the source: when writable, or when `somacall warm` filled it at installation."""

    def ensure_cache_path(self) -> None:
        if not any(Path(self.get_cache_path()).glob(f"{self.source.stem}.*.nbi")):
            super().ensure_cache_path()


class _Home(_Stamped, caching.UserWideCacheLocator):
    """The user's cache folder."""


class _Locations(caching.CompileResultCacheImpl):
    _locator_classes = (_Chosen, _Installed, _Home)


class _Cache(caching.FunctionCache):
    _impl_class = _Locations

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _Notice(event.Listener):
    """Says once that a wait is for the compiler."""

    _given = mmap.mmap(-1, 1)  # shared with the workers

    def on_start(self, compiling: event.Event) -> None:
        if isinstance(compiling.data["dispatcher"], _Kernel) and not self._given[0]:
            self._given[0] = 1
            print(_COMPILING, file=sys.__stderr__, flush=True)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


class _Callee(CPUDispatcher):
    """A function as other kernels call it, without the costly code that takes its arguments from Python."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile it once more for each constant that it is given."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], **as_callee: bool) -> None:
        super().__init__(function, targetoptions=_OPTIONS | {"nogil": True})
        self._callee = _Callee(function, targetoptions=_OPTIONS | {"no_cpython_wrapper": True} | as_callee)
        with suppress(RuntimeError, AttributeError):  # nowhere to keep it, or another Numba
            kept = _Cache(function)
            if isinstance(kept._impl.locator, _Stamped):
                self._cache = kept

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_

    def compile(self, sig: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # the compiler makes so many objects that the collector would take an eighth of its time
        try:
            return super().compile(sig)
        finally:
            if collecting:
                gc.enable()


def kernel(function: F) -> F:
    """Compile a function of arrays and numbers on first use, and keep the result on disk."""
    return cast(F, _Kernel(function))


def inline(function: F) -> F:
    """A helper of kernels, pasted into its callers. It neither makes nor returns arrays, so it counts no references."""
    return cast(F, _Kernel(function, forceinline=True, _nrt=False))

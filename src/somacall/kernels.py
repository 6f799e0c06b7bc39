"""The decorator for Numba kernels, with a disk cache that is safe to ship.

Numba's own cache falls short in two ways. It watches only the file that defines a kernel, so a changed
callee or constant in another module would leave stale machine code behind; and it ignores a cache that
it cannot write to, so a read-only container would compile in every task.

Only Numba's private names can mend the second for one package. pyproject.toml caps its version for that reason,
and a cache that does not prove to be stamped as asked is not used: that costs time, never a wrong result.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.registry import CPUDispatcher

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent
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


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a callee once more for each constant that it is given."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def _compiled(function: Callable[..., Any], **options: Any) -> Any:
    shared = {"nopython": True, "boundscheck": None, "error_model": "numpy", "no_cfunc_wrapper": True}
    return _Dispatcher(function, targetoptions=shared | options)


def kernel(function: F) -> F:
    """Compile a function of arrays and numbers on first use, and keep the result on disk."""
    compiled = _compiled(function, nogil=True, _nrt=True)
    with suppress(RuntimeError, AttributeError):  # nowhere to keep it, or another Numba
        kept = _Cache(function)
        if isinstance(kept._impl.locator, _Stamped):
            compiled._cache = kept
    return cast(F, compiled)


def inline(function: F) -> F:
    """A helper of kernels, pasted into its callers. It neither makes nor returns arrays, so passing one costs nothing."""
    return cast(F, _compiled(function, forceinline=True, _nrt=False))

"""The protocol as construct definitions and typed values. Does no I/O."""

import importlib
import sys


def _import_debugger_lightly() -> None:
    """construct imports pdb, whose own imports, such as asyncio, would take a tenth of the server's start."""
    mode, choose = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, _name, _names: importer in ("pdb", "_pyrepl.utils"))
    sys.set_lazy_imports("all")
    try:
        importlib.import_module("pdb")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(choose)


_import_debugger_lightly()

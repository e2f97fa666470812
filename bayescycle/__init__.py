"""Cycling genes and clusters across environments in gene-expression time courses."""

import lazy_loader

__version__ = "0.1.0"

# The names in `__init__.pyi` load on first use, so that
# `import bayescycle` and `--help` start at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Simulators, studies of coverage and power, design advice, and fits beside their posteriors."""

import lazy_loader

# The names in `__init__.pyi` load on first use, so that
# a simulator does not wait for the study engine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

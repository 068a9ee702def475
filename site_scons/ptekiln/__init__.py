"""Build a PyTorch model into Cortex-M + Ethos-U firmware, run it, and check the numbers.

The public interface is `generate`, the methods that it adds, and the command line. The modules are internal.
"""

from typing import Any

__all__ = ["generate"]


def generate(env: Any) -> None:
    """The SCons tool: `Environment(tools=[ptekiln.generate])` has Model, Pte, Firmware, Run and the rest."""
    from ptekiln.rules.tool import add_methods  # stages import this package too, and have no use for SCons

    add_methods(env)

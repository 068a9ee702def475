"""Work for when SCons has finished, however it did."""

import atexit
import os
import sys
import traceback
from collections.abc import Callable

from ptekiln.console import console
from ptekiln.errors import describe_os_error


def at_exit(product: str, write: Callable[[], None]) -> None:
    """Python ignores a failure in an exit handler, which would leave a build without its product, and with status 0."""

    def guarded() -> None:
        try:
            write()
        except BrokenPipeError:  # as under `| head`
            pass
        except Exception as error:
            cause = describe_os_error(error) if isinstance(error, OSError) else f"a bug\n{traceback.format_exc()}"
            console.print(f"error: cannot write {product}: {cause}", error=True)
            sys.stdout.flush()
            os._exit(2)

    atexit.register(guarded)

"""Only some systems can fork."""

import os
import sys
from collections.abc import Callable


def after_fork(in_child: Callable[[], None]) -> None:
    if sys.platform != "win32" and sys.platform != "emscripten":
        os.register_at_fork(after_in_child=in_child)

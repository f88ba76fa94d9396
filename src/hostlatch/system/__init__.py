"""All that differs by platform. `posix` and `windows` hold the two halves of the modules here."""

import sys

IS_WINDOWS = sys.platform == "win32"
HAS_THREADS = sys.platform != "emscripten"  # Pyodide has none.

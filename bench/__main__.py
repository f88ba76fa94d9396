"""`python -m bench [SECTION...]` prints each section's table as Markdown."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

SECTIONS = ["gate", "adapters", "host", "start", "serve", "run", "terminal", "scale", "preview"]

chosen = sys.argv[1:] or SECTIONS
if not set(chosen) <= set(SECTIONS):
    sys.exit(f"The sections are: {', '.join(SECTIONS)}")
for section in chosen:
    # A short path, since it has to hold Unix sockets.
    with tempfile.TemporaryDirectory(prefix="hl-", dir="/tmp") as scratch:
        os.environ["HOSTLATCH_RUNTIME_DIR"] = f"{scratch}/run"
        print(f"\n## {section}\n", flush=True)
        import_module(f"bench.{section}").main(Path(scratch))

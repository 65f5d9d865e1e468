"""What the fork server of processes.py does once, so that no process forked from it has to."""

import gc
import io
import sys
from contextlib import redirect_stdout
from importlib import import_module
from unittest.mock import patch

from dualjudge import cli
from tests.support import fast_hydra

gc.disable()
for name in ("dualjudge.tasks.judge", "aiohttp", "mlflow"):
    import_module(name)
fast_hydra.install()
_SHOW_CONFIG = ["dualjudge", "--cfg=job", "provider=openai_compatible", "tracking=none"]
with patch.object(sys, "argv", _SHOW_CONFIG), redirect_stdout(io.StringIO()):
    cli.main()  # This fills the caches of fast_hydra.
gc.freeze()
gc.enable()

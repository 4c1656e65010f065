"""The script that `outbox` starts, as `python -IS sender.py`, with a job on standard input."""

import json
import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 5)))
    from orchestrator.engine.run.notify.delivery import deliver

    deliver(json.load(sys.stdin))

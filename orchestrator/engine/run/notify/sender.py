"""The script that `outbox` starts, as `python -IS sender.py`, with a job on standard input."""

import json
import os
import sys

if __name__ == "__main__":
    os.closerange(3, 1024)  # a host may have given the hook more pipes, and wait for their end
    sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 5)))
    from orchestrator.engine.run.notify.delivery import deliver

    deliver(json.load(sys.stdin))

"""`python -m orchestrator` is the `modegate` command."""

import sys

from orchestrator.cli.main import main

sys.exit(main())

"""`python -m rocfuse` is the `rocfuse` command."""

import sys

from rocfuse.edges.cli.main import main

sys.exit(main())

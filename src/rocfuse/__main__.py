"""`python -m rocfuse` is the `rocfuse` command."""

import sys

from rocfuse.cli.main import main

sys.exit(main())

"""`python -m densefit`."""

import sys

from densefit.cli import main

sys.exit(main())

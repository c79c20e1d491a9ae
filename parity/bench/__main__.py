import sys

from parity.bench.command import main

sys.exit(main())

import sys

from polylm_torch.cli.main import main

sys.exit(main())

import sys

from polylm_torch.cli.main import console

sys.exit(console())

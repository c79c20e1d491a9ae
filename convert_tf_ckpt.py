#!/usr/bin/env python
"""Convert a checkpoint of the original PolyLM. The same as `polylm convert SRC DEST`."""

import sys

from polylm_torch.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["convert", *sys.argv[1:]]))

"""The settings of glibc's allocator that training wants, and that it reads only as a process starts.

PyTorch aligns its tensors, and glibc parks the slivers cut off for that in a per-thread cache. There they
keep freed tensors from merging, so the heap grows at every step and each new page costs a fault.
"""

import os
import platform
import sys

_TUNABLES = "glibc.malloc.tcache_count=0:glibc.malloc.hugetlb=1"


def training_environment() -> dict[str, str]:
    """This process's environment, with the settings added unless the user has made their own."""
    if platform.libc_ver()[0] != "glibc":
        return dict(os.environ)
    return {"GLIBC_TUNABLES": _TUNABLES, **os.environ}


def restart_for_training() -> None:
    """Replace this process with the same command line under those settings, unless it has them."""
    if (environment := training_environment()) != os.environ:
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)

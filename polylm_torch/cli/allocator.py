"""Settings that keep memory from creeping up, and that are read only as a process starts."""

import os
import platform
import sys

# PyTorch aligns its tensors, and glibc parks the slivers cut off for that in a per-thread cache. There they
# keep freed tensors from merging, so the heap grows with every batch and each new page costs a fault.
_GLIBC = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.hugetlb=1"}
# oneDNN keeps a kernel for each of the last thousand shapes. Training comes back to them, but queries seldom do.
_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}


def tuned_environment(training: bool) -> dict[str, str]:
    """This process's environment, with the settings added unless the user has made their own."""
    if platform.libc_ver()[0] != "glibc":
        return dict(os.environ)
    return {**_GLIBC, **({} if training else _KERNEL_CACHES), **os.environ}


def restart_tuned(training: bool) -> None:
    """Replace this process with the same command line under those settings, unless it has them."""
    if (environment := tuned_environment(training)) != os.environ:
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)

"""How a process that computes on the CPU holds its memory."""

import ctypes


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again takes 40% of an update."""
    trim_threshold, mmap_max = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, -1)
    mallopt(mmap_max, 0)

"""Spreads a batch over single-threaded workers, because torch's CPU LAPACK walks it in sequence."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import torch
from torch import Tensor

# Below this many cubed sizes, handing work to a thread costs more than it saves.
_SMALLEST_SHARED_WORK = 400_000


@cache
def _workers(count: int, process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    ready = Barrier(count)

    def use_one_thread(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)
        ready.wait()

    pool = ThreadPoolExecutor(count, thread_name_prefix="riemcl")
    list(pool.map(use_one_thread, range(count)))
    torch.set_num_threads(count)
    return pool


def map_batch(function: Callable[..., tuple[Tensor, ...]], *batches: Tensor) -> tuple[Tensor, ...]:
    """function(*batches) without gradients, split along the first axis."""
    first = batches[0]
    threads = torch.get_num_threads()

    def run(*chunks: Tensor) -> tuple[Tensor, ...]:
        with torch.no_grad():
            return tuple(function(*chunks))

    work = first.numel() * min(first.shape[-2:])
    if first.device.type != "cpu" or min(threads, len(first)) < 2 or work < _SMALLEST_SHARED_WORK:
        return run(*batches)
    chunks = [batch.chunk(threads) for batch in batches]
    results = _workers(threads, os.getpid()).map(run, *chunks)
    return tuple(torch.cat(parts) for parts in zip(*results, strict=True))

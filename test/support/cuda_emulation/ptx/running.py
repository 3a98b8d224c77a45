"""A compiled module, and the launch of one of its kernels."""

import ctypes
import functools
import math
import threading
from dataclasses import dataclass

import numpy as np

from support.cuda_emulation.ptx import compilers
from support.cuda_emulation.ptx.parsing import NotCovered, Program, Variable
from support.cuda_emulation.ptx.translating import SPACES, Translation, literal

_WINDOW = 1 << 62  # as in machine.h
_APART = 1 << 20  # shared and local variables lie so far apart that none overruns into the next
_MOST_SHARED, _MOST_REGISTERS, _SECTOR = 48 * 1024, 65536, 32
_ONE_AT_A_TIME = threading.Lock()
_LAUNCH = np.dtype(
    [("grid", "u8", 3), ("block", "u8", 3)]
    + [(name, "u8") for name in ("backwards", "span_count", "spans", "constants")]
    + [(name, "u8") for name in ("instructions", "sectors", "requested_sectors", "site")]
    + [("fault", "S256")]
)


@dataclass(frozen=True)
class Counts:
    warp_instructions: int  # one in float64 counts as many as an Orin could issue in its time
    bytes: int  # each sector that the launch reads, and each that it writes, once
    requested_bytes: int  # the sectors of each warp's each access, as if there were no cache


@functools.cache
def compiled(source, options):
    return Module(source, options)


class Module:
    def __init__(self, source, options):
        ptx, self.resources = compilers.to_ptx(source, options)
        self.program = Program(ptx)
        self.kernel = functools.cache(lambda name: Kernel(self, name))

    def initial_bytes(self, name):
        """What a __device__ or __constant__ variable holds at first."""
        variable = self.program.variables[name]
        values = np.array([literal(text, variable.type) for text in variable.initial], np.uint64)
        return (
            values.astype(f"u{int(variable.type[1:]) // 8}").tobytes().ljust(variable.size, b"\0")
        )


class Kernel:
    def __init__(self, module, name):
        self.name, (self.registers, self.spill_bytes) = name, module.resources[name]
        try:
            self._parameters, code, self._most_threads = module.program.kernel(name)
            self._code = Translation(code)
        except NotCovered as error:
            raise NotCovered(f"the PTX translator does not cover, in {name}: {error}") from None
        self._variables = [value for value in self._code.constants if isinstance(value, Variable)]
        self.globals = [v.name for v in self._variables if v.space in ("global", "const")]
        self._library = compilers.to_library(self._code.cpp)

    def run(self, grid, block, values, shared, allocations, placed, backwards=False):
        """`allocations` are (address, size), and `placed` has the address of each of `globals`."""
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        self._check(grid, block, values, shared)
        spans = {start: (start, size, SPACES["global"], start, 0, 0) for start, size in allocations}
        given, addresses, storage = dict(zip(self._parameters, values, strict=True)), {}, []
        for index, variable in enumerate(self._variables):
            space, size = SPACES[variable.space], variable.size or shared
            if variable.space in ("global", "const"):
                start = addresses[variable] = placed[variable.name]
                spans[start] = start, size, space, start, 0, 0
                continue
            per_thread = size if variable.space != "shared" and variable not in given else 0
            fresh = np.empty(max(size, per_thread * math.prod(block)), np.uint8)
            storage.append(given.get(variable, fresh))
            addresses[variable] = _APART * (index + 2 if variable.size else 1)
            start = _WINDOW + addresses[variable]
            spans[start] = start, size, space, storage[-1].ctypes.data, per_thread, 0
        table = np.array(sorted(spans.values()) or [(0,) * 6], np.uint64)
        constants = np.array([addresses.get(c, c) for c in self._code.constants], np.uint64)
        inputs = grid, block, backwards, len(table), table.ctypes.data, constants.ctypes.data
        launch = np.array((*inputs, 0, 0, 0, 0, b""), _LAUNCH)
        with _ONE_AT_A_TIME:
            self._library.run(ctypes.c_void_p(launch.ctypes.data))
        *_, instructions, sectors, requested, site, fault = launch.item()
        if fault:
            step = self._code.sites[site]
            raise RuntimeError(f"{self.name}: {fault.decode()} ({step.opcode} at {step.place})")
        return Counts(instructions, _SECTOR * sectors, _SECTOR * requested)

    def _check(self, grid, block, values, shared):
        wanted = [(p.size, p.type[0] == "f") for p in self._parameters]
        if wanted != [(value.nbytes, value.dtype.kind == "f") for value in values]:
            raise RuntimeError(f"{self.name}: the arguments do not fit the kernel")
        shared += sum(v.size for v in self._variables if v.space == "shared")
        threads = math.prod(block)
        fits = min(*grid, *block) > 0 and max(grid[1:]) < 65536 and block[2] <= 64
        if not fits or threads > self._most_threads or shared > _MOST_SHARED:
            raise RuntimeError(f"{self.name}: invalid launch configuration")
        # Registers are given out in eights, to four schedulers with whole warps each.
        if math.ceil(threads / 128) * 128 * math.ceil(self.registers / 8) * 8 > _MOST_REGISTERS:
            raise RuntimeError(f"{self.name}: too many registers for {threads} threads")

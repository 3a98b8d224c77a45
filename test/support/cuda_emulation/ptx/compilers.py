"""NVRTC and g++, with their results cached by a hash of all that goes in."""

import ctypes
import functools
import hashlib
import json
import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sdsm_ros" / "ptx"
# CuPy always adds -ftz. The last three give source lines and ptxas's report.
NVRTC = ("-arch=sm_87", "-ftz=true", "-lineinfo", "--ptxas-options=-v", "--no-cache")
GXX = "g++ -std=c++17 -O2 -ftree-vectorize -march=native -fwrapv -ffp-contract=off -fno-math-errno"
GXX += " -fno-trapping-math -fno-strict-aliasing -fvisibility=hidden -shared -fPIC -x c++ -"


def _cached(key, suffix, write):
    path = CACHE / (hashlib.sha256(repr(key).encode()).hexdigest()[:24] + suffix)
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        write(draft)
        draft.replace(path)
    return path


def _text(program, size_of, get):
    text = bytearray(size_of(program)[1])
    get(program, text)
    return text.decode().rstrip("\0")


def to_ptx(source, options):
    """The PTX, and each kernel's registers and bytes of spills."""
    import nvidia
    from cuda.bindings import nvrtc

    includes = [f"-I{path}" for root in nvidia.__path__ for path in Path(root).glob("*/include")]
    options = [option.encode() for option in (*options, *NVRTC, *sorted(includes))]

    def write(path):
        _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = _text(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise RuntimeError(f"NVRTC: {log}")
        path.write_text(json.dumps([_text(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log]))

    key = source, options, nvrtc.nvrtcVersion()[1:]
    ptx, log = json.loads(_cached(key, ".json", write).read_text())
    report = r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    return ptx, {name: (int(r), int(spills)) for name, spills, r in re.findall(report, log, re.S)}


@functools.cache
def _host():
    """The compiler's version and the CPU's features."""
    return subprocess.check_output([*GXX.split(), "-E", "-dM"], input=b"")


def to_library(cpp):
    code = "\n".join([(HERE / "maths.h").read_text(), (HERE / "machine.h").read_text(), cpp])

    def write(path):
        subprocess.run([*GXX.split(), "-o", path], input=code.encode(), check=True)

    return ctypes.CDLL(str(_cached((code, GXX, _host()), ".so", write)))

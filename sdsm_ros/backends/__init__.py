"""The back ends, and the choice between them."""

from numbers import Integral
from typing import Any

from sdsm_ros.backends.interface import Backend
from sdsm_ros.errors import BackendError, SdsmError

BACKENDS = ("auto", "cuda", "cpu")


def open_backend(name: str, threads: int = 0) -> tuple[Backend[Any], str]:
    """Start a back end, and say why it is this one."""
    if not isinstance(name, str) or name not in BACKENDS:
        raise SdsmError(f"backend must be auto, cuda or cpu, not {name!r}")
    if not isinstance(threads, Integral) or threads < 0:
        raise SdsmError(f"threads must be 0 (automatic) or more, not {threads!r}")
    reason = "it was asked for"
    if name != "cpu":
        from sdsm_ros.backends.cuda.backend import CudaBackend

        try:
            backend = CudaBackend()
        except BackendError as error:
            if name == "cuda":
                raise BackendError(f"the cuda back end cannot start: {error}") from error
            reason = f"CUDA is not usable: {error}"
        else:
            return backend, reason if name == "cuda" else f"CUDA works on {backend.device}"

    from sdsm_ros.backends.cpu.backend import CpuBackend

    return CpuBackend(threads), reason

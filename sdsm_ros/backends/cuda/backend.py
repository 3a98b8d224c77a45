from sdsm_ros.errors import BackendError


class CudaBackend:
    def __init__(self) -> None:
        raise BackendError("not built yet")

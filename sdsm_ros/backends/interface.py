"""What the pipeline asks of a back end."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Model, Prefilter
from sdsm_ros.returns import EarlierReturns

Intermediate = Literal["guide", "trust", "seed", "interpolated"]


class Backend(Protocol):
    """Each stage reads what the stages before it left in the frame's buffers."""

    name: str
    device: str

    def upload(self, rgb: Any, sparse: Any, earlier: EarlierReturns | None, out: Any) -> Any:
        """Return a frame that is valid until the next upload, and whose result goes to `out`."""

    def keep(self, rgb: Any, sparse: Any, truth: Any, earlier: EarlierReturns | None) -> Any:
        """Return a frame that stays valid, with the work that no parameter affects done."""

    def replay(self, key: Hashable, stages: Callable[[], None]) -> None:
        """Run `stages`, or a recording of them if they last ran under the same key."""

    def returns(self, frame: Any) -> None: ...
    def survey(self, frame: Any, reach: int, drop_isolated: bool) -> None: ...
    def guide(self, frame: Any, model: Model) -> None: ...
    def prefilter(self, frame: Any, prefilter: Prefilter) -> None: ...
    def seed(self, frame: Any, model: Model) -> None: ...
    def quadrant_seed(self, frame: Any, model: Model, finish: Finish) -> None: ...
    def fill(self, frame: Any) -> None: ...
    def amle(self, frame: Any, model: Model, finish: Finish) -> None: ...
    def output(self, frame: Any, model: Model, finish: Finish) -> None: ...
    def download(self, frame: Any) -> Any: ...

    def estimate_confidence(self, frame: Any) -> None:
        """For the window seed, which gives none of its own. After the output."""

    def download_confidence(self, frame: Any, out: Any) -> None:
        """It is 0 where the depth is NaN."""

    def errors(self, frame: Any) -> tuple[float, float]:
        """RMSE and MAE in metres of a kept frame's result."""

    def synchronize(self) -> None: ...

    def inspect(self, frame: Any, what: Intermediate) -> NDArray[np.float32]:
        """A host copy of what the latest stage that writes `what` left."""

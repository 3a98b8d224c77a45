import importlib
import os
import pkgutil
import resource
import subprocess
import sys

import pytest

from sdsm_ros.backends import cpu
from sdsm_ros.backends.kernel_cache import _read_source, sources_digest

FILES = {
    "__init__": "",
    "origin": "BASE = 2",
    "tables": "import numpy\nfrom toy.origin import BASE\nTABLE = numpy.arange(2000) * BASE",
    "limits": "import toy.margin\nLIMIT = 100 + toy.margin.MARGIN",
    "margin": "from toy.inner import (\n    OTHER,\n    MARGIN,\n)",
    "inner/__init__": "OTHER, MARGIN = 1, 0",
    "unrelated": "UNUSED = 0",
    "helpers": "from sdsm_ros.backends.jit import inlined\nfrom toy.tables import TABLE\n"
    "@inlined\ndef look_up(i):\n    return TABLE[i] + 10",
    "main": "from sdsm_ros.backends.jit import kernel\nfrom toy import helpers, limits\n"
    "@kernel\ndef answer(i):\n    return helpers.look_up(i) + limits.LIMIT",
}


class Toy:
    """A package with one kernel. Each run imports it anew, as a new process would."""

    def __init__(self, folder):
        self.sources, self.cache = folder / "toy", folder / "cache"
        (self.sources / "inner").mkdir(parents=True)
        for name, text in FILES.items():
            (self.sources / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        (self.sources / f"{name}.py").write_text(FILES[name].replace(old, new))

    def run(self):
        self.forget()
        answer = importlib.import_module("toy.main").answer
        return answer(1000), "loaded" if answer.stats.cache_hits else "compiled"

    def forget(self):
        _read_source.cache_clear()
        sources_digest.cache_clear()
        for name in [name for name in sys.modules if name.split(".")[0] == "toy"]:
            del sys.modules[name]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    made = Toy(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(made.cache))
    yield made
    made.forget()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("main", "+ limits", "- limits"), (1910, "compiled")),
        (("helpers", "10", "11"), (2111, "compiled")),
        (("helpers", "+ 10", "+ 10\nOPERATORS = []"), (2110, "compiled")),
        (("limits", "100", "200"), (2210, "compiled")),
        (("origin", "2", "3"), (3110, "compiled")),
        (("inner/__init__", "0", "5"), (2115, "compiled")),
        (("unrelated", "0", "1"), (2110, "loaded")),
    ],
)
def test_a_kernel_is_compiled_again_when_what_it_is_built_from_changes(toy, edit, expected):
    assert toy.run() == (2110, "compiled")
    toy.edit(*edit)
    assert toy.run() == expected


def test_a_file_replaced_under_a_running_process_does_not_spoil_the_cache(toy):
    answer = importlib.import_module("toy.main").answer
    toy.edit("helpers", "10", "11")
    assert answer(1000) == 2110
    assert toy.run() == (2111, "compiled")


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: bytes(len(stored)),
        lambda stored: stored[:2000] + bytes(512) + stored[2512:],
    ],
    ids=["empty", "cut", "zeros", "hole"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(toy, damage):
    toy.run()
    (file,) = toy.cache.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [toy.run(), toy.run()] == [(2110, "compiled"), (2110, "loaded")]


def test_a_write_that_fails_half_way_gives_one_warning_and_leaves_nothing(toy, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        results = [toy.run(), toy.run()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert results == [(2110, "compiled")] * 2
    assert not list(toy.cache.iterdir())
    (warning,) = caplog.messages
    assert str(toy.cache) in warning


def test_a_cache_folder_that_cannot_be_made_costs_only_time(toy):
    toy.cache.write_text("a file")
    assert toy.run() == (2110, "compiled")


def cpu_digests():
    names = [module.name for module in pkgutil.iter_modules(cpu.__path__, f"{cpu.__name__}.")]
    return [sources_digest(importlib.import_module(name).__name__) for name in names]


def test_another_process_finds_the_same_keys():
    code = f"import runpy; print(*runpy.run_path({__file__!r})['cpu_digests']())"
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    theirs = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert theirs.split() == cpu_digests() != []

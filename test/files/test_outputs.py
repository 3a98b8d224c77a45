"""Nothing is lost, and nothing is left behind."""

import errno
import importlib
import inspect
import os
import pkgutil
import resource
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from support.sample_data import small_street, street_records, write_folder, write_png, write_records

import sdsm_ros.cli
from sdsm_ros import SdsmError, load_model, save_model
from sdsm_ros.cli import command
from sdsm_ros.files.outputs import atomic_output, new_folder, write_text
from sdsm_ros.files.reading import naming

MODULES = [each.name for each in pkgutil.iter_modules(sdsm_ros.cli.__path__)]
TYPER_COMMANDS = [
    name
    for name in MODULES
    if {"main", "run"} <= vars(importlib.import_module(f"sdsm_ros.cli.{name}")).keys()
]
SLOW_WRITER = """
import sys, time
from pathlib import Path
from sdsm_ros.cli.command import run
from sdsm_ros.files.outputs import new_folder

def write(output: Path) -> None:
    with new_folder(output) as folder:
        (folder / "half").write_text("of it")
        print("writing", flush=True)
        time.sleep(600)

run(write)
"""


@pytest.fixture
def refusal(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, checks that it changed no file, and gives its error."""
    monkeypatch.chdir(tmp_path)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(main, *arguments):
        if isinstance(main, str):
            main = importlib.import_module(f"sdsm_ros.cli.{main}").main
        before = contents()
        monkeypatch.setattr(sys, "argv", ["sdsm", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code == 1 and contents() == before
        return capsys.readouterr().err

    return run


@pytest.fixture
def drive(tmp_path):
    return write_records(tmp_path / "drive", street_records(small_street(2))) / "drive_0.db3"


@pytest.mark.parametrize("spelling", ["same", "dots", "symlink", "hard link", "linked folder"])
@pytest.mark.parametrize(("name", "flag"), [("train", "-o"), ("eval", "--report")])
def test_an_output_never_replaces_the_recording(refusal, drive, name, flag, spelling):
    output = {"same": drive, "dots": "drive/../drive/./drive_0.db3"}.get(spelling, "other")
    if spelling == "linked folder":
        os.symlink("drive", "other")
        output = "other/drive_0.db3"
    elif "link" in spelling:
        (os.symlink if spelling == "symlink" else os.link)(drive, "other")
    assert "would replace the input" in refusal(name, drive, flag, output)


@pytest.mark.parametrize("name", ["complete", "bag", "train", "bench"])
def test_an_output_never_lies_inside_an_input(refusal, drive, name):
    assert "lies inside the input drive" in refusal(name, "drive", "-o", "drive/new/out")


def test_files_that_options_name_or_that_data_leads_to_are_inputs_too(refusal, drive, tmp_path):
    save_model(load_model("kitti"), "mine.yaml")
    assert "would replace" in refusal("train", "street", "--start", "mine.yaml", "-o", "mine.yaml")
    assert "would replace" in refusal("train", drive, "-o", "drive/metadata.yaml")
    write_folder(tmp_path / "data").joinpath("image/a.png").rename("kept.png")
    os.symlink(tmp_path / "kept.png", "data/image/a.png")
    assert "would replace" in refusal("eval", "data", "--report", "kept.png")


@pytest.mark.parametrize(
    ("victim", "words"),
    [
        ("mine.yaml", ("train", "street", "--start", "kitti", "-o", "mine.yaml")),
        ("mine.yaml", ("calibrate", "street", "--report", "mine.yaml")),
        ("camera.yaml", ("eval", "street", "--report", "camera.yaml")),
        ("out_confidence.png", ("complete", "a.png", "a.npy", "-o", "out.png", "--confidence")),
    ],
)
def test_no_output_replaces_a_file_that_the_parameters_name(refusal, tmp_path, victim, words):
    save_model(load_model("kitti"), "mine.yaml")
    for name in "out_confidence.png", "a.png":
        write_png(tmp_path / name, 255 * np.eye(8, dtype=np.uint8))
    np.save("a.npy", np.eye(8, dtype=np.float32))
    camera = "{image_width: 8, image_height: 8, camera_matrix: [9, 0, 4, 0, 9, 4, 0, 0, 1]}"
    (tmp_path / "camera.yaml").write_text(camera)
    named = "{model: mine.yaml, body_mask: out_confidence.png, camera_info_file: camera.yaml}"
    (tmp_path / "vehicle.yaml").write_text(f"/**: {{ros__parameters: {named}}}")
    assert f"would replace the input {victim}" in refusal(*words, "--params-file", "vehicle.yaml")


def test_every_command_declares_the_paths_that_it_writes(monkeypatch):
    declared = {}

    def note(function, writes=("report",), fills=("output",)):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        for option in typer.main.get_command(app).params:
            help_text = (getattr(option, "help", None) or "").lower()
            is_path = "Path" in str(inspect.signature(function).parameters[option.name].annotation)
            if "-o" in option.opts or (is_path and help_text.startswith(("write", "save"))):
                declared[function.__module__, option.name] = option.name in (*writes, *fills)

    for found in pkgutil.iter_modules(sdsm_ros.cli.__path__, "sdsm_ros.cli."):
        if hasattr(module := importlib.import_module(found.name), "main") and module is not command:
            monkeypatch.setattr(module, "run", note)
            if not found.name.endswith(".node"):  # which takes ROS's arguments, and writes nothing
                module.main()
    assert len(declared) >= 8 and all(declared.values()), declared


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("file/below", "Not a directory"),
        ("x" * 300, "too long"),
        ("folder", "it is a folder"),
        ("loop", "circle|Too many levels"),
        ("socket", "a socket"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(refusal, output, words):
    def work(output: Path) -> None:
        raise AssertionError("the work began")

    Path("file").touch()
    os.mkdir("folder")
    os.symlink("loop", "loop")
    with socket.socket(socket.AF_UNIX) as unused:
        unused.bind("socket")
    error = refusal(lambda: command.run(work, writes=("output",)), output)
    assert "cannot write" in error and any(word in error for word in words.split("|"))


@pytest.mark.parametrize("name", TYPER_COMMANDS)
def test_every_command_shows_the_version_without_its_arguments(sdsm, name):
    assert sdsm(name, "--version").out == f"sdsm_ros {sdsm_ros.__version__}\n"
    assert "--version" in sdsm(name, "--help").out


def test_a_link_is_written_through_and_the_mode_is_kept(tmp_path):
    write_text(tmp_path / "real/model.yaml", "old")
    (tmp_path / "real/model.yaml").chmod(0o640)
    for name, target in (("link", "real/model.yaml"), ("dangling", "real/new.yaml")):
        (tmp_path / name).symlink_to(target)
        write_text(tmp_path / name, "new")
        assert (tmp_path / name).is_symlink() and (tmp_path / target).read_text() == "new"
    assert stat.S_IMODE((tmp_path / "link").stat().st_mode) == 0o640


def test_a_pipe_or_a_device_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text(pipe, "scores")
        assert reader.read() == b"scores" and pipe.is_fifo()
    ours, terminal = os.openpty()
    write_text(os.ttyname(terminal), "scores")
    assert os.read(ours, 6) == b"scores"
    os.close(ours), os.close(terminal)


def test_an_empty_folder_is_filled_from_inside_as_a_mount_point_must_be(tmp_path, monkeypatch):
    (volume := tmp_path / "volume" / "lost+found").mkdir(parents=True)
    monkeypatch.chdir(volume.parent)
    with new_folder(".") as draft:
        assert volume.parent in draft.parents
        (draft / "a.png").touch()
    assert sorted(os.listdir()) == ["a.png", "lost+found"]
    with pytest.raises(SdsmError, match="exists already"), new_folder("."):
        pass


def test_a_failure_leaves_not_even_the_folders_above(tmp_path):
    with pytest.raises(SdsmError, match=r"out\.npy: the disk is full"):  # noqa: SIM117
        with atomic_output(tmp_path / "a/b/out.npy") as draft:
            draft.write_text("half")
            raise OSError(errno.ENOSPC, "No space left on device")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("kind", ["npy", "bag"])
def test_a_disk_that_takes_no_more_is_named(refusal, drive, kind):
    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, before[1]))
        try:
            importlib.import_module("sdsm_ros.cli.complete").main()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    error = refusal(limited, drive, "-o", "out", "--format", kind, "--model", "kitti")
    assert "cannot write out" in error and "disk" in error


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_no_partial_output_past_the_next_run(tmp_path, number):
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_WRITER, tmp_path / "out"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == b"writing\n"
            write_text(tmp_path / "other", "")
            assert len(list(tmp_path.rglob("half"))) == 1  # a living run's draft is left alone
        finally:
            process.send_signal(number)
    if number == signal.SIGKILL:
        write_text(tmp_path / "other", "")
    else:
        assert process.returncode == 128 + number
    assert os.listdir(tmp_path) == ["other"]


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (MemoryError(), "error: out of memory"),
        (
            ModuleNotFoundError("No module named 'h5py'"),
            "error: No module named 'h5py'; sdsm_check",
        ),
        (OSError(errno.EIO, "Input/output error"), "error: cannot read a.png: the disk failed"),
    ],
)
def test_an_error_of_the_machine_gets_one_line(refusal, error, line):
    def work() -> None:
        with naming(Path("a.png")):
            raise error

    (found,) = refusal(lambda: command.run(work)).splitlines()
    assert found.startswith(line)


@pytest.mark.parametrize("target", [None, 3, b"bytes", "a\0b"])
def test_an_output_that_is_no_path_gets_our_error(target):
    with pytest.raises(SdsmError):
        write_text(target, "")


def test_a_signal_that_lands_in_a_destructor_still_ends_the_command():
    script = """
import signal, time
from sdsm_ros.cli.command import run

class Slow:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def work():
    Slow()
    time.sleep(60)

run(work)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 128 + signal.SIGTERM

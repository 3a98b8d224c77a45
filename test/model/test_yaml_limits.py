import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdsm_ros import SdsmError, load_model, save_model
from sdsm_ros.model import Model, dump_model, parse_model
from sdsm_ros.model.yaml_files import parse_yaml, read_yaml


def aliases(levels, item):
    lines = [f"a{n + 1}: &a{n + 1} {item.replace('*', f'*a{n}')}" for n in range(levels)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


REFUSED = {
    "aliases": (aliases(9, "[*, *, *, *, *, *, *, *, *]"), "more than 10,000 keys"),
    "merges": (aliases(30, "{<<: [*, *]}"), "more than 10,000 keys"),
    "deep aliases": (aliases(40, "[[[[*]]]]"), "32 levels"),
    "long aliases": (f"a: &a {'x' * 9000}\nb: [{'*a, ' * 99}]", "200,000 characters"),
    "a loop": ("a: &a [*a]", "aliases expanded"),
    "keys": ("".join(f"k{n}: 1\n" for n in range(6_000)), "more than 10,000 keys"),
    "more keys": ("".join(f"k{n}: 1\n" for n in range(40_000)), "larger than 200,000 bytes"),
    "deep": ("[" * 600 + "]" * 600, "32 levels"),
    "33 deep": ("[" * 33 + "]" * 33, "32 levels"),
    "deepest": ("[" * 200_000, "32 levels"),
    "bool": ("a: !!bool maybe", "does not fit its type.*maybe"),
    "time": ("a: !!timestamp soon", "does not fit its type"),
    "float": ("a: !!float ''", "does not fit its type"),
    "object": ("a: !!python/name:os.getcwd", "not valid YAML"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_yaml_beyond_the_limits_is_refused(case):
    text, message = REFUSED[case]
    with pytest.raises(SdsmError, match=message):
        parse_yaml(text)


def test_ordinary_anchors_and_merges_are_read():
    document = parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a")
    assert document == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}


@pytest.mark.parametrize("name", ["huge.yaml", "huge.onnx"])
def test_a_huge_file_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(8 << 30)
    for read in (load_model, read_yaml):
        with pytest.raises(SdsmError, match="larger than"):
            read(tmp_path / name)


def test_a_path_that_cannot_be_read_is_refused_with_its_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    for path, cause in [
        ("~models/mine.yaml", "neither a file"),
        ("a\0b", "neither a file"),
        ("", "neither a file"),
        (tmp_path, "neither a file"),
        (tmp_path / "pipe", "neither a file"),
        ("x" * 300, "name too long"),
        (tmp_path / "loop", "symbolic links"),
    ]:
        with pytest.raises(SdsmError, match=cause):
            load_model(path)


@pytest.mark.may_skip
@pytest.mark.skipif(os.geteuid() == 0, reason="root reads every folder")
def test_an_unreadable_folder_is_named_as_such(tmp_path):
    (tmp_path / "locked").mkdir(mode=0)
    with pytest.raises(SdsmError, match="Permission denied"):
        load_model(tmp_path / "locked/model.yaml")


@given(st.text(max_size=20), st.sampled_from(["", "~", "~/"]))
def test_any_name_is_refused_with_our_error(name, prefix):
    with pytest.raises(SdsmError):
        load_model(f"{prefix}{name}.absent")


@pytest.mark.parametrize("wrong", [None, 3, ["kitti"], np.zeros(3)])
def test_arguments_of_the_wrong_type_are_refused(wrong, tmp_path):
    for call in (load_model, parse_model, dump_model, lambda path: save_model(Model(), path)):
        with pytest.raises(SdsmError, match=type(wrong).__name__):
            call(wrong)

import pickle
import shutil

import cv2
import h5py
import numpy as np
import pytest
from support.sample_data import small_street, write_folder, write_png

from sdsm_ros import SdsmError
from sdsm_ros.evaluation.baselines import bilinear
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.image_files import read_depth
from sdsm_ros.io.datasets.sources.kitti_calibration import nominal_mount, read_scan
from sdsm_ros.sensors.rigid import inverse

DRIVE = "2011_09_26_drive_0001_sync"


def test_an_untidy_folder_reads_like_a_clean_one(tmp_path):
    root = write_folder(tmp_path / "mes données [1]", ["2", "10", "été"])
    (root / "image/10.png").rename(root / "image/10.PNG")
    (root / "image/été.png").rename(root / "image/e\u0301te\u0301.png")
    for stray in (".DS_Store", "image/._2.png", "image/Thumbs.db", "velodyne_raw/notes.txt"):
        (root / stray).write_bytes(b"junk")
    dataset = pickle.loads(pickle.dumps(open_dataset(root)))
    assert not dataset.skipped and dataset.truth_kind == "ground truth"
    for found, expected in zip(dataset, small_street(), strict=True):
        assert np.array_equal(found.rgb, expected.rgb)
        assert np.abs(found.sparse - expected.sparse).max() <= 1 / 512
        assert np.abs(found.truth - expected.truth).max() <= 1 / 512


def test_files_pair_by_name_and_the_rest_are_counted(tmp_path, caplog):
    root = write_folder(tmp_path)
    (root / "image/a.png").unlink()
    (root / "velodyne_raw/c.png").unlink()
    dataset = open_dataset(root)
    assert [frame.name for frame in dataset] == ["b"] and "skipped 2" in caplog.text
    assert np.array_equal(dataset[0].sparse > 0, small_street()[1].sparse > 0)


@pytest.mark.parametrize(
    ("pixels", "words"),
    [
        (np.ones((88, 304), np.uint8), r"a\.png.*8-bit"),
        (np.ones((88, 304, 3), np.uint8), "colour-mapped"),
        (np.full((5, 6), 999, np.uint16), "304×88.*6×5"),
    ],
)
def test_bad_depth_files_are_refused(tmp_path, pixels, words):
    write_png(write_folder(tmp_path, "a") / "velodyne_raw/a.png", pixels)
    with pytest.raises(SdsmError, match=words):
        open_dataset(tmp_path)[0]


def test_float_arrays_are_metres_and_intrinsics_give_the_focal_length(tmp_path):
    write_png(tmp_path / "images/a.png", np.zeros((1, 4), np.uint8))
    for folder in ("sparse_depth", "intrinsics"):
        (tmp_path / folder).mkdir()
    np.save(tmp_path / "sparse_depth/a.npy", np.array([[2.5, np.nan, -1, np.inf]]))
    (tmp_path / "intrinsics/a.txt").write_bytes(b"\xef\xbb\xbf5e2, 0, 2\r\n0, 500, 1\r\n0, 0, 1")
    frame = open_dataset(tmp_path)[0]
    assert frame.sparse.tolist() == [[2.5, 0, 0, 0]] and frame.focal_px == 500


@pytest.mark.parametrize(
    ("span", "names"), [("1:3", "bc"), (":50%", "ab"), ("50%:", "cd"), ("-1:", "d"), ("2:99", "cd")]
)
def test_spans(tmp_path, span, names):
    dataset = open_dataset(write_folder(tmp_path, "abcd"), DataOptions(span=span))
    assert [frame.name for frame in dataset] == list(names)


@pytest.mark.parametrize("span", ["3", "a:b", "1:2:3", "40:", "nan%:", "inf%:"])
def test_bad_spans_are_refused(span):
    with pytest.raises(SdsmError, match="span"):
        open_dataset("street", DataOptions(span=span))


def test_unknown_data_is_refused(tmp_path):
    for path, words in ((tmp_path, "not recognised"), (tmp_path / "x", "does not exist")):
        with pytest.raises(SdsmError, match=words):
            open_dataset(path)


def test_the_kitti_layout_finds_its_images_in_raw(tmp_path):
    plain = write_folder(tmp_path / "plain", ["0000000005", "0000000006", "0000000020"])
    depths = tmp_path / "train" / DRIVE / "proj_depth"
    shutil.copytree(plain / "velodyne_raw", depths / "velodyne_raw/image_02")
    shutil.copytree(plain / "groundtruth_depth", depths / "groundtruth/image_02")
    with pytest.raises(SdsmError, match=f"raw/2011_09_26/{DRIVE}"):
        open_dataset(tmp_path / "train")
    images = tmp_path / "raw/2011_09_26" / DRIVE / "image_02/data"
    shutil.copytree(plain / "image", images)
    shutil.copy(images / "0000000020.png", images / "0000000000.png")
    for path in (tmp_path / "train", depths.parent):
        dataset = open_dataset(path)
        assert len(dataset) == 3 and not dataset.skipped and dataset[0].drive == DRIVE
        assert np.array_equal(dataset[0].rgb, small_street()[0].rgb)
        assert [dataset.follows(index) for index in range(3)] == [False, True, False]


@pytest.mark.parametrize("step", [None, 8, 16])
def test_nyu_reads_alike_from_the_mat_file_and_from_folders(tmp_path, step):
    rows, cols = np.indices((48, 64))
    millimetres = (1000 + 20 * rows + 7 * cols).astype(np.uint16)
    rgb = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    write_png(tmp_path / "image/0.png", rgb[..., ::-1])
    write_png(tmp_path / "groundtruth_depth/0.png", millimetres)
    with h5py.File(tmp_path / "nyu.mat", "w", userblock_size=512) as file:  # as MATLAB writes it
        file["images"], file["depths"] = rgb.T[None], np.float32(millimetres.T[None] / 1000)
    for path in (tmp_path, tmp_path / "nyu.mat"):
        dataset = open_dataset(path, DataOptions(subsample=step))
        frame, every = dataset[0], step or 4
        assert dataset.subsample == every and np.array_equal(frame.rgb, rgb)
        sampled = (rows % every == every // 2) & (cols % every == every // 2)
        assert np.allclose(frame.sparse, sampled * millimetres / 1000)
        assert np.count_nonzero(frame.truth) == 36 * 52 == np.count_nonzero(frame.truth[6:-6, 6:-6])
        assert np.allclose(bilinear(frame, every)[8:-8, 8:-8], frame.truth[8:-8, 8:-8])


def test_other_mat_files_are_refused(tmp_path):
    (tmp_path / "splits.mat").write_bytes(b"MATLAB 5.0 MAT-file")
    h5py.File(tmp_path / "empty.mat", "w").close()
    for name, words in (("splits.mat", "MATLAB 7.3"), ("empty.mat", "holds: nothing")):
        with pytest.raises(SdsmError, match=words):
            open_dataset(tmp_path / name)


@pytest.mark.parametrize(
    ("folder", "frames"),
    [("kitti/train", 12), ("kitti/val_selection_cropped", 5), ("kitti_city", 1), ("kitti_raw", 12)],
)
def test_real_frames_open_and_thin(data, folder, frames):
    datasets = [open_dataset(data / folder, DataOptions(beams=beams)) for beams in (None, 32, 16)]
    full, half, quarter = (dataset.sweep(0).sparse > 0 for dataset in datasets)
    assert len(datasets[0]) == frames and not datasets[0].skipped
    assert half.sum() / full.sum() == pytest.approx(0.5, abs=0.03)
    assert quarter.sum() / full.sum() == pytest.approx(0.25, abs=0.03)
    assert not (quarter & ~half).any() and not (half & ~full).any()


def test_kitti_raw_has_its_mount_and_its_speed(data):
    dataset = open_dataset(data / "kitti_raw")
    first, second = dataset.sweep(0), dataset.sweep(1)
    assert np.allclose(first.camera_from_lidar, nominal_mount(), atol=1e-3)
    speed = 10.70  # the forward velocity in the OXTS packets
    forward = speed * (second.stamp_ns - first.stamp_ns) / 1e9
    assert np.allclose((inverse(first.pose) @ second.pose)[:3, 3], [0, 0, forward], atol=0.03)


@pytest.mark.parametrize("shape", [(1, 2, 3), (2, 3, 1), (1, 1, 2, 3), (1, 2, 3, 1)])
def test_an_array_s_extra_axes_of_length_1_mean_nothing(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.arange(1.0, 7).reshape(shape))
    assert read_depth(tmp_path / "a.npy", 1).tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("image/a.png", b"\x89PNG\r\n\x1a\n", "larger than 256 MB"),
        ("image/a.png", b"a film", "larger than 256 MB"),
        ("intrinsics/a.txt", b"1 2 3", "larger than 1 MB"),
        ("velodyne_raw/a.npy", None, "megapixels"),
    ],
)
def test_huge_files_are_refused_unread(tmp_path, name, start, words):
    path = write_folder(tmp_path, "a") / name
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".png").unlink(missing_ok=True)
    with path.open("wb") as file:
        if start is None:
            header = {"descr": "<f4", "fortran_order": False, "shape": (1, 30000, 30000)}
            np.lib.format.write_array_header_1_0(file, header)
        file.write(start or b"")
        file.truncate(8 * 10**9)  # a hole, which takes no room
    with pytest.raises(SdsmError, match=words):
        open_dataset(tmp_path)[0]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.npy", "i8"), ("a.npy", ">u2"), ("a.tif", "i4"), ("a.pgm", "u2"), ("colour.png", "u2")],
)
def test_counts_are_read_however_they_were_saved(tmp_path, name, kind):
    counts = np.array([[0, 256, 640], [512, 65534, 64]], kind)
    save = np.save if name == "a.npy" else cv2.imwrite
    save(str(tmp_path / name), np.dstack([counts] * 3) if "colour" in name else counts)
    assert np.array_equal(read_depth(tmp_path / name, 1 / 256), counts / 256)


@pytest.mark.parametrize("width", [4, 5])
@pytest.mark.parametrize("count", [2000, 2001, 2005])
def test_a_scan_has_four_or_five_floats_a_point(tmp_path, width, count):
    random = np.random.default_rng(count)
    points = random.permutation(small_street().sweep(0).cloud.points)[:count]
    rows = np.c_[points, random.random(count), np.arange(count) % 32][:, :width]
    rows.astype("<f4").tofile(tmp_path / "0.bin")
    assert np.array_equal(read_scan(tmp_path / "0.bin").points, points)

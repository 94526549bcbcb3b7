import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from riemcl import DataWarning, UserError
from riemcl_builtin.datasets import ImageSets, Videos

RAMP = np.arange(24, dtype=np.uint8).reshape(4, 6)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def test_sets_are_innermost_folders_with_frames_in_natural_order(tmp_path):
    for number in (10, 2, 1):
        save(tmp_path / f"ann/clip.1/{number}.PNG", RAMP + number)
    (tmp_path / "ann/clip.1/._1.png").write_text("stray")
    save(tmp_path / "preview.png", RAMP)
    with pytest.warns(DataWarning, match="Ignored preview.png"):
        data = ImageSets(path=tmp_path).read()
    assert (data.names, data.labels, data.settled) == (
        ["ann/clip.1"],
        ["ann"],
        {"size": [4, 6], "color": False},
    )
    assert data.recordings[0].dtype == np.uint8
    np.testing.assert_array_equal(data.recordings[0], [RAMP + 1, RAMP + 2, RAMP + 10])


@pytest.mark.parametrize(
    ("path", "name"), [("ann", "clip"), ("ann/clip", "clip"), ("ann/clip/1.png", "1.png")]
)
def test_part_of_a_tree_is_unlabelled(tmp_path, path, name):
    save(tmp_path / "ann/clip/1.png", RAMP)
    data = ImageSets(path=tmp_path / path).read()
    assert (data.names, data.labels) == ([name], None)


@pytest.mark.parametrize("pattern", ["{label}/{group}", "{label}/{group}/*.png"])
def test_a_pattern_may_name_the_folder_or_its_frames(tmp_path, pattern):
    save(tmp_path / "ann/clip/1.png", RAMP)
    data = ImageSets(path=tmp_path, pattern=pattern).read()
    assert (data.labels, data.groups) == (["ann"], ["clip"])


def test_depths_colours_and_sizes_meet_on_one_scale(tmp_path):
    save(tmp_path / "1.png", np.full((4, 6), 51, np.uint8))
    save(tmp_path / "2.png", np.full((4, 6), 13107, np.uint16))
    save(tmp_path / "3.bmp", np.full((9, 9, 3), 51, np.uint8))
    save(tmp_path / "4.tif", np.full((4, 6), 0.2, np.float32))
    with pytest.warns(DataWarning, match="2 sizes"):
        grey = ImageSets(path=tmp_path).read().recordings[0]
    np.testing.assert_allclose(grey, np.full((4, 4, 6), 0.2), rtol=1e-6)
    color = ImageSets(path=tmp_path, size=[2, 3], color=True).read().recordings[0]
    assert color.shape == (4, 2, 3, 3)
    np.testing.assert_allclose(color, 0.2, rtol=1e-6)


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "1.png", RAMP, exif=exif)
    np.testing.assert_array_equal(
        ImageSets(path=tmp_path).read().recordings[0], [np.rot90(RAMP, -1)]
    )


def test_every_page_of_a_stack_is_a_frame(tmp_path):
    save(tmp_path / "1.tif", RAMP, save_all=True, append_images=[Image.fromarray(RAMP + 1)])
    np.testing.assert_array_equal(ImageSets(path=tmp_path).read().recordings[0], [RAMP, RAMP + 1])


def test_equalize_flattens_the_histogram(tmp_path):
    save(tmp_path / "1.png", np.array([[3, 4], [9, 200]], np.uint8))
    frame = ImageSets(path=tmp_path, equalize=True).read().recordings[0][0]
    np.testing.assert_allclose(frame, [[0, 1 / 3], [2 / 3, 1]], rtol=1e-6)


@pytest.mark.parametrize(("dataset", "name"), [(ImageSets, "bad.png"), (Videos, "bad.avi")])
def test_a_corrupt_file_is_named(tmp_path, dataset, name):
    (tmp_path / name).write_bytes(b"not what it says")
    with pytest.raises(UserError, match=f"Cannot read .*{name}"):
        dataset(path=tmp_path).read()


@pytest.fixture
def clip(tmp_path):
    """Six lossless frames, black but for a rectangle of brightness 10 × the frame's number."""
    av = pytest.importorskip("av")
    (tmp_path / "walk").mkdir()
    with av.open(str(tmp_path / "walk/a.AVI"), "w", format="avi") as container:
        stream = container.add_stream("png", rate=10, width=16, height=8, pix_fmt="rgb24")
        for number in range(6):
            pixels = np.zeros((8, 16, 3), np.uint8)
            pixels[2:6, 10:] = 10 * number
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return tmp_path


def cropped(clip, text):
    (clip / "boxes.csv").write_text(text)
    return Videos(path=clip, boxes=clip / "boxes.csv", color=True).read().recordings[0]


def test_stride_and_max_frames(clip):
    data = Videos(path=clip, stride=2, max_frames=2).read()
    assert (data.labels, data.settled) == (["walk"], {"size": [8, 16], "color": False})
    np.testing.assert_allclose(data.recordings[0][:, 3, 12], [0, 20 / 255], atol=1e-6)


def test_crops_are_never_mixed_with_whole_frames(clip):
    (video,) = clip.rglob("a.*")
    shutil.copy(video, video.with_stem("other"))
    with pytest.raises(UserError, match="no box for walk/other"):
        cropped(clip, "file,x,y,width,height\na,0,0,8,8\n")


def test_one_box_crops_every_frame_and_may_overhang(clip):
    frames = cropped(clip, "file;x;y;w;h\na;10,0;2;9;4\n")
    assert frames.shape == (6, 4, 6, 3) and (frames[5] == 50).all()


def test_frames_without_a_box_are_left_out(clip):
    frames = cropped(clip, "file,frame,x,y,width,height\na,4,10,2,2,2\na,1,12,2,2,2\n")
    assert frames[:, 0, 0, 0].tolist() == [10, 40]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,,20,0,4,4", "line 2: the box is outside"),
        ("a,,0.1,0.1,0.5,0.5", "pixels"),
        ('a,,"1,100",0,4,4', "thousands separator"),
        ("a,,0,0,wide,4", "width is 'wide'"),
        ("a,,0,0,4,4\na,,1,1,4,4", "same video and frame"),
        ("a,99,0,0,4,4", "no frames that data.boxes lists"),
    ],
)
def test_a_wrong_box_is_refused(clip, rows, message):
    with pytest.raises(UserError, match=message):
        cropped(clip, f"file,frame,x,y,width,height\n{rows}\n")


def test_a_missing_extra_says_how_to_install_it(clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(UserError, match=r'pip install "\.\[video\]"'):
        Videos(path=clip).read()


@pytest.mark.parametrize("name", ["1.tif", "1.jpg"])
def test_a_turned_picture_keeps_its_shape_and_content(tmp_path, name):
    picture = np.kron([[0, 80, 160], [240, 40, 120]], np.ones((8, 8))).astype(np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture).save(tmp_path / name, exif=exif)
    frames = ImageSets(path=tmp_path).read().recordings[0]
    np.testing.assert_allclose(frames, [np.rot90(picture, -1)], atol=1)


def test_photographs_are_shrunk_unless_a_size_is_given(tmp_path):
    Image.new("L", (1200, 900)).save(tmp_path / "1.jpg")
    with pytest.warns(DataWarning, match=r"shrunk to \[168, 224\]"):
        data = ImageSets(path=tmp_path).read()
    assert (data.recordings[0].shape, data.settled) == (
        (1, 168, 224),
        {"size": [168, 224], "color": False},
    )


@pytest.mark.parametrize("degrees", [0, 90, 180])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_shown_as_its_matrix_says_whatever_its_title(tmp_path, degrees, mirrored):
    av = pytest.importorskip("av", minversion="17")
    picture = np.kron([[20, 80, 160], [230, 50, 120]], np.ones((16, 16))).astype(np.uint8)
    with av.open(tmp_path / "a.mp4", "w", metadata_encoding="latin-1") as container:
        container.metadata["title"] = "café"
        stream = container.add_stream("mpeg4", rate=5, width=48, height=32)
        stream.set_display_rotation(degrees, hflip=mirrored)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="gray")))
        container.mux(stream.encode())
    frame = Videos(path=tmp_path).read().recordings[0][0]
    turned = np.rot90(picture, degrees // 90)
    expected = turned[:, ::-1] if mirrored else turned
    np.testing.assert_allclose(frame * (1 if frame.max() > 1 else 255), expected, atol=12)

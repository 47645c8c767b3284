"""Whom a video's edit follows, how steady it is, and its safeguards."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from rafswap import NudityError, OptionError, verify
from rafswap.cli import main
from rafswap.geometry.crop import CropTransform
from rafswap.imaging.videos import Frame
from rafswap.networks.batching import batched
from rafswap.runtime import workers
from rafswap.video.edits import Between, make_edit
from rafswap.video.intervals import intervals

SIDE = 200
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def scene(examples):
    def scene(**places):
        """People at these distances from the left. The last is in front."""
        frame = Image.new("RGB", (520, SIDE + 30), (110, 120, 110))
        for name, left in places.items():
            frame.paste(Image.open(examples / f"{name}.jpg").resize((SIDE, SIDE)).crop((30, 0, 170, SIDE)), (left, 0))
        return np.asarray(frame)

    return scene


@pytest.fixture
def edit_of(frames_of, change):
    def edit_of(clip, output):
        """For each frame, how much the face at a given place changed."""
        changes = [
            change(ours.pixels, theirs.pixels) for ours, theirs in zip(frames_of(output), frames_of(clip), strict=True)
        ]
        return lambda number, left: changes[number][80:160, left + 40 : left + 100].mean()

    return edit_of


@slow
def test_a_choice_stays_with_its_person_through_a_crossing(model, source, make_clip, scene, edit_of, tmp_path):
    places = [(20 + 9 * step, 360 - 9 * step) for step in range(39)]
    clip = make_clip([scene(b=first, e=second) for first, second in places])
    result = model.video(source, clip, tmp_path / "a.mp4", faces=[0])
    edit = edit_of(clip, result.path)
    for number in (*range(8), *range(31, 39)):
        assert edit(number, places[number][0]) > 8 and edit(number, places[number][1]) < 4.5
    assert max(edit(number, second) for number, (_, second) in enumerate(places)) < 6
    assert result.frames == 39 and "Face 0 is out of sight or too hidden from 0." in result.warnings[-1]


@slow
def test_after_a_cut_a_stranger_is_left_alone_and_the_person_is_found_again(
    model, source, make_clip, scene, edit_of, tmp_path, capsys
):
    clip = make_clip([scene(b=40)] * 4 + [scene(c=40)] * 4 + [scene(c=40, b=300)] * 4)
    edit = edit_of(clip, model.video(source, clip, tmp_path / "a.mp4").path)
    assert [edit(number, 40) > 5 for number in range(12)] == [True] * 4 + [False] * 8
    assert all(edit(number, 300) > 5 for number in range(8, 12))
    assert main(["detect", str(clip)]) == 0
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    assert [row[-2:] for row in rows] == [["start", "end"], ["0.00", "0.44"], ["0.16", "0.44"]]
    with pytest.raises(OptionError, match=r"no face 2.*2 people"):
        model.video({2: source}, clip, tmp_path / "b.mp4")


@slow
@pytest.mark.parametrize("kind", ["model", "fsgan", "transfer"])
def test_every_frame_looks_as_its_photo_would_and_a_swap_keeps_its_watermark(
    kind, request, examples, make_clip, frames_of, tmp_path, change
):
    pipeline, given = request.getfixturevalue(kind), examples / ("red.jpg" if kind == "transfer" else "a.jpg")
    clip = make_clip([frame.pixels for frame in frames_of(examples / "clip.mp4")[:11]])
    before, after = frames_of(clip), frames_of(pipeline.video(given, clip, tmp_path / "a.mp4").path)
    for number in (0, 3, 7):
        photo = pipeline(given, before[number].pixels).image
        edited = change(photo, before[number].pixels) > 12
        assert (
            change(after[number].pixels, photo)[edited].mean()
            < 0.4 * change(before[number].pixels, photo)[edited].mean()
        )
    found = verify(make_clip([frame.pixels for frame in after], name="reposted.mp4", crf=23))
    assert found.edited is (kind != "transfer") and verify(tmp_path / "a.mp4").source_type


@slow
def test_networks_in_batches_give_the_same_faces(swapper, source, examples, change, float32_analysis):
    prepared, joined = swapper.prepare(source), swapper.in_batches()

    def swap(name):
        return joined.swap_face(prepared, joined.renderer.prepare(joined.analyse(examples / f"{name}.jpg"))).raw

    with workers(3) as pool:
        together = list(pool.map(swap, "bde"))
    assert all(change(one, swap(name)).mean() < 0.1 for one, name in zip(together, "bde", strict=True))


@slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", ["model", "fsgan", "transfer"])
def test_a_video_on_cuda_is_as_on_the_cpu(request, name, reference, examples, frames_of, change, tmp_path):
    on_cpu, clip = request.getfixturevalue(name), examples / "clip.mp4"
    ours, theirs = (
        np.array([frame.pixels for frame in frames_of(one.video(reference, clip, tmp_path / "a.mp4").path)])
        for one in (type(on_cpu).from_pretrained(device="cuda"), on_cpu)
    )
    middle = np.s_[:, 200:380, 160:350]
    plain = np.array([frame.pixels for frame in frames_of(clip)])
    assert change(ours, theirs)[middle].mean() < 0.6 * change(theirs, plain)[middle].mean()


def test_calls_at_one_time_are_one_batch_and_each_gets_its_own_row(monkeypatch):
    monkeypatch.setattr("rafswap.networks.batching.PATIENCE", 0.5)
    sizes = []
    double = batched(lambda x: sizes.append(len(x)) or (2 * x, None))
    with workers(4) as pool:
        outputs = list(pool.map(double, torch.arange(4.0).view(4, 1, 1)))
    assert sizes == [4] and [x.item() for x, _ in outputs] == [0, 2, 4, 6]


@slow
@pytest.mark.parametrize(("flagged_frames", "refused"), [([5], False), (range(4, 7), True), ([11, 12], True)])
def test_nudity_that_a_neighbour_confirms_refuses_the_whole_video(
    model, source, make_clip, scene, classifier, tmp_path, flagged_frames, refused
):
    frames = [scene(b=40).copy() for _ in range(13)]
    for number in flagged_frames:
        frames[number][:90, -90:] = (0, 0, 255)
    clip, output = make_clip(frames, name="clip.mkv", codec="libx264rgb", crf=0), tmp_path / "out/a.mp4"
    if refused:
        with pytest.raises(NudityError, match=r"clip\.mkv\) at 0\.\d s"):
            model.video(source, clip, output)
    else:
        model.video(source, clip, output)
    assert [file.name for file in tmp_path.glob("out/*")] == ["a.mp4"] * (not refused)


@pytest.mark.parametrize("rate", [3, 24, 29.97, 240])
def test_keyframes_come_five_times_a_second_and_on_both_sides_of_a_cut(rate):
    frames = [
        Frame(np.full((40, 40, 3), 200 * (number >= 17), np.uint8), number / rate, number, 1) for number in range(40)
    ]
    found = list(intervals(frames))
    assert [frame.pts for one in found[1:] for frame in one.frames[1:]] == list(range(1, 40))
    assert all(len(one.frames) <= 2 or one.frames[-1].time - one.frames[0].time < 0.202 for one in found)
    assert [[frame.pts for frame in one.frames] for one in found if one.cut] == [[0], [16, 17]]


def test_an_edit_moves_with_its_face_and_spares_what_comes_in_front(target, change):
    before = np.asarray(Image.open(target))
    after = cv2.circle(before.copy(), (200, 300), 18, (250, 250, 250), -1)
    edit = make_edit(before, after, CropTransform(np.array([256.0, 280]), np.array([170.0, 0])), None)
    moved, wanted = (np.roll(pixels, (7, -11), (0, 1)) for pixels in (before, after))
    Between(moved, [(edit, 1)]).add_to(ours := moved.copy())
    assert change(ours, wanted).mean() < 0.1 < change(moved, wanted).mean()

    covered = cv2.circle(moved.copy(), (189, 307), 45, (20, 30, 40), -1)
    (between := Between(covered, [(edit, 1)])).add_to(ours := covered.copy())
    assert change(ours, covered)[297:317, 179:199].mean() < 10 and between.unexplained > 0.3

"""A video keeps all that it had but its metadata, and a failure leaves nothing behind."""

import errno
import gc
import multiprocessing
import os
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from rafswap import NoFaceError, SaveError, UnreadableVideoError
from rafswap.cli import main
from rafswap.imaging.videos import open_video
from rafswap.video.containers import job_in
from rafswap.video.writing import VideoWriter, writing


@pytest.fixture(scope="module")
def picture(target):
    return np.asarray(Image.open(target).resize((200, 200)))[20:180]


def copied(clip, output):
    """The way of every frame, without an edit."""
    with open_video(clip, "target") as video, writing(video, output) as writer:
        for frame in video.frames():
            writer.write(frame)
    return output


def sound_of(path):
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
        levels = np.concatenate(
            [frame.to_ndarray()[0, :: 1 if frame.format.is_planar else frame.layout.nb_channels] for frame in frames]
        )
        onset = frames[0].time + np.argmax(abs(levels) > 0.5 * abs(levels).max()) / frames[0].sample_rate
        return container.streams.audio[0].codec_context.codec.canonical_name, onset


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".gif"])
def test_every_frame_keeps_its_time_and_colours_and_is_labelled(
    make_clip, frames_of, picture, tmp_path, suffix, change
):
    times = [0, 0.04, 0.12, 0.16, 0.5, 0.54]
    clip = make_clip([picture] * 6, times=times, metadata={"location": "+48.85+002.29/", "title": "Home"})
    output = copied(clip, tmp_path / f"a{suffix}")
    frames = frames_of(output)
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-3)
    assert all(
        change(frame.pixels, picture)[:120].mean() < 6 and change(frame.pixels, picture)[-22:, -60:].max() > 80
        for frame in frames
    )
    assert abs(frames[0].pixels[:120].mean((0, 1)) - frames_of(clip)[0].pixels[:120].mean((0, 1))).max() < 0.8
    assert job_in(output) == "" and not any(word in output.read_bytes() for word in (b"Home", b"48.85", b"loci"))


@pytest.mark.parametrize(
    ("codec", "suffix", "wanted"), [("aac", ".mp4", "aac"), ("pcm_s16le", ".mp4", "aac"), ("aac", ".webm", "opus")]
)
def test_sound_is_copied_or_encoded_and_stays_in_step(make_clip, picture, tmp_path, codec, suffix, wanted):
    clip = make_clip([picture] * 25, name="clip.mov", sound=codec)
    kind, onset = sound_of(copied(clip, tmp_path / f"a{suffix}"))
    assert kind == wanted and onset == pytest.approx(sound_of(clip)[1], abs=0.01)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_rotation_pixel_shape_and_colour_tags_survive(make_clip, frames_of, picture, tmp_path, suffix, change):
    stored = np.asarray(Image.fromarray(np.rot90(picture)).resize((80, 200)))
    clip = make_clip([stored] * 2, codec="libx265", turn=-90, aspect=Fraction(2), tags=(1, 2, 12, 13))
    for file in (clip, output := copied(clip, tmp_path / f"a{suffix}")):
        assert change(frames_of(file)[0].pixels, picture)[:120].mean() < 9
    with av.open(output) as container:
        frame, aspect = next(container.decode(video=0)), container.streams.video[0].sample_aspect_ratio
    assert (frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc) == (1, 2, 12, 13)
    assert (frame.rotation, aspect, frame.width) == ((-90, 2, 80) if suffix == ".mp4" else (0, 1, 200))


def test_a_gif_of_odd_size_becomes_a_video_and_its_hidden_pixels_stay_hidden(frames_of, picture, tmp_path):
    frames = [Image.fromarray(np.roll(picture, shift, 1)[:159, :199]).convert("RGBA") for shift in (0, 3)]
    for frame in frames:
        frame.paste((0, 0, 255, 0), (0, 0, 40, 40))
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:], duration=80, disposal=2)
    first, second = frames_of(copied(tmp_path / "a.gif", tmp_path / "a.mp4"))
    assert first.pixels.shape == (160, 200, 3) and first.pixels[:30, :30].min() > 240 and second.time == 0.08


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_a_file_that_is_cut_off_is_named_and_leaves_nothing(make_clip, tmp_path, name):
    clip = make_clip(list(np.random.default_rng(0).integers(255, size=(30, 64, 64, 3), dtype=np.uint8)), name=name)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    with pytest.raises(UnreadableVideoError, match=f"{name}.*cut off"):
        copied(clip, tmp_path / "out/a.mp4")
    assert not list(tmp_path.glob("out/*"))


def test_tags_in_another_encoding_do_no_harm(make_clip, frames_of, picture, tmp_path):
    clip = make_clip([picture] * 2, name="clip.mkv", metadata={"title": "cafXX", "comment": "cafXX"})
    clip.write_bytes(clip.read_bytes().replace(b"cafXX", "café!".encode("latin-1")))
    assert len(frames_of(copied(clip, tmp_path / "a.mp4"))) == 2 and not job_in(clip)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_can_free_a_video_that_its_parent_opened(make_clip, picture):
    with open_video(make_clip([picture] * 2), "target") as video:
        held = [video.stream.codec_context]
    del video
    gc.collect()
    worker = multiprocessing.get_context("fork").Process(target=lambda: (held.clear(), gc.collect()), daemon=True)
    worker.start()
    worker.join(20)
    worker.kill()
    assert worker.exitcode == 0


def test_hdr_is_refused_by_name(make_clip, frames_of, picture):
    with pytest.raises(UnreadableVideoError, match=r"HDR video \(HLG\)"):
        frames_of(make_clip([picture], tags=(9, 1, 9, 18)))


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile clip.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nclip.mp4\n#EXT-X-ENDLIST\n",
        "",
    ],
)
def test_a_playlist_leads_to_no_other_file(make_clip, frames_of, picture, text, monkeypatch):
    playlist = make_clip([picture]).with_name("list.mp4")
    monkeypatch.chdir(playlist.parent)
    playlist.write_text(text)
    with pytest.raises(UnreadableVideoError, match="not a video"):
        frames_of(playlist)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no pipes here")
def test_only_files_are_read(frames_of, tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    for given in (tmp_path / "pipe.mp4", "concat:a.mp4|b.mp4", 0):
        with pytest.raises(UnreadableVideoError, match="path of a video file"):
            frames_of(given)


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [(OSError(errno.ENOSPC, "No space left"), 1, "free some space"), (KeyboardInterrupt, 130, "Stopped")],
)
def test_a_full_disk_or_an_interrupt_is_one_message(
    make_clip, picture, source, tmp_path, monkeypatch, capsys, error, status, said
):
    def fail(*_):
        raise error

    clip = make_clip([picture] * 12)
    monkeypatch.setattr(VideoWriter, "encode", fail)
    assert main(["swap", str(source), str(clip), "-o", str(tmp_path / "out/a.mp4")]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line and not list(tmp_path.glob("out/*"))


def test_a_clip_without_a_face_or_a_wrong_output_is_named(model, source, make_clip, tmp_path):
    clip = make_clip([np.full((64, 64, 3), 90, np.uint8)] * 3)
    with pytest.raises(NoFaceError, match=r"clip\.mp4"):
        model.video(source, clip, tmp_path / "out/a.mp4")
    for output, said in ((clip, "is the target"), (tmp_path / "a.png", r"End the name in \.mp4")):
        with pytest.raises(SaveError, match=said):
            model.video(source, clip, output)
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.slow
def test_a_batch_takes_videos_beside_photos_and_does_each_once(make_clip, picture, source, target, tmp_path, capsys):
    clip = make_clip([picture] * 3, name="IMG.mov")
    shutil.copy(target, clip.with_suffix(".jpg"))
    command = ["swap", str(source), str(clip.parent), "-o", str(tmp_path / "out")]
    assert main(command) == main(command) == 0 and "0 written, 2 already done" in capsys.readouterr().out
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["IMG.mp4", "IMG.png"]
    result = tmp_path / "out/IMG.mp4"
    result.write_bytes(result.read_bytes()[:-300])
    assert main(command) == 0 and "1 written" in capsys.readouterr().out
    shutil.copy(clip, result)
    assert main(command) == 1 and "not a result of RAFSwap" in capsys.readouterr().err

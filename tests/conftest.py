import ast
from fractions import Fraction
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from rafswap import FSGAN, MakeupTransfer, RAFSwap
from rafswap.analysis.face import Face
from rafswap.geometry.expression import retargeted_shape, within_outline
from rafswap.geometry.mesh import polygon_mask
from rafswap.hub import folders
from rafswap.hub.folders import PACKAGE
from rafswap.hub.parts import build_part
from rafswap.imaging.videos import open_video
from rafswap.networks.makeup.network import MakeupNetwork
from rafswap.networks.rafswap.encoder import HierarchicalEncoder
from rafswap.networks.rafswap.fusion import Fusion
from rafswap.networks.rafswap.generator import Generator
from rafswap.networks.rafswap.mask import MaskPredictor
from rafswap.networks.rafswap.network import SwapNetwork
from rafswap.safeguards import nudity
from rafswap.swap.mixing import simple_swap


@pytest.fixture(scope="session")
def examples():
    return PACKAGE / "demo/examples"


@pytest.fixture(scope="session")
def change():
    def change(first, second):
        """Each pixel's largest difference."""
        return np.abs(np.asarray(first).astype(int) - np.asarray(second)).max(-1)

    return change


@pytest.fixture(scope="session")
def is_rounding():
    """Whether changes are only the rounding that depends on the number of threads."""
    return lambda changes: changes.max() <= 3 and changes.mean() < 0.01


@pytest.fixture(scope="session")
def holds(change, is_rounding):
    """Whether a file has a result's pixels."""
    return lambda file, result: is_rounding(change(Image.open(file), result.image))


@pytest.fixture
def float32_analysis(monkeypatch):
    """As on a CPU without bfloat16, for results that are compared within their rounding."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


@pytest.fixture(scope="session")
def within():
    def within(values, box):
        left, top, right, bottom = box
        return np.asarray(values)[top:bottom, left:right]

    return within


@pytest.fixture(scope="session")
def group(tmp_path_factory, examples):
    """Three people, of whom the middle one is the largest."""
    photo, path = Image.new("RGB", (900, 400), "grey"), tmp_path_factory.mktemp("group") / "group.png"
    for name, side, corner in (("d", 240, (0, 120)), ("b", 380, (250, 10)), ("c", 260, (640, 20))):
        photo.paste(Image.open(examples / f"{name}.jpg").resize((side, side)), corner)
    photo.save(path)
    return path


@pytest.fixture(params=["swap", "makeup"])
def editor(request, model, transfer, source, reference, examples):
    """A pipeline, a photo that it takes from, and another."""
    return (
        (model, source, examples / "e.jpg") if request.param == "swap" else (transfer, reference, examples / "teal.jpg")
    )


@pytest.fixture(scope="session")
def model():
    return RAFSwap.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def fsgan():
    return FSGAN.from_pretrained(device="cpu")


@pytest.fixture(params=["RAFSwap", "FSGAN"])
def swapper(request, model, fsgan):
    return model if request.param == "RAFSwap" else fsgan


@pytest.fixture(scope="session")
def source(examples):
    return examples / "a.jpg"


@pytest.fixture(scope="session")
def target(examples):
    return examples / "b.jpg"


@pytest.fixture(scope="session")
def result(model, source, target):
    return model(source, target)


@pytest.fixture(scope="session")
def transfer():
    return MakeupTransfer.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def reference(examples):
    return examples / "red.jpg"


@pytest.fixture(scope="session")
def made_up(transfer, reference, target):
    return transfer(reference, target)


@pytest.fixture
def tiny_makeup():
    torch.manual_seed(0)
    network = MakeupNetwork(size=64, width=8, heads=2, hidden=8)
    torch.nn.init.normal_(network.to_maps.weight, std=0.02)
    return network


@pytest.fixture
def tiny_network():
    torch.manual_seed(0)
    return SwapNetwork(
        HierarchicalEncoder(size=64, widths=(8, 8, 8, 8)),
        Fusion(channels=(8, 8, 8), sizes=(16, 8, 4), width=8, heads=2, hidden=8),
        Generator(start=4, widths=(8, 8, 8, 8), style=8),
        MaskPredictor(channels=(8, 8, 8), bottleneck=2),
    )


@pytest.fixture
def tiny_recogniser():
    torch.manual_seed(0)
    return HierarchicalEncoder(size=64, widths=(8, 8, 8), depths=(1, 1, 1), strides=(4, 1, 2, 2), identity=128)


@pytest.fixture
def tiny_lite(tiny_recogniser):
    """As `lite` is built. `tiny_network` is as a model without a recogniser is."""
    return SwapNetwork(
        tiny_recogniser,
        Fusion(channels=(8, 8, 128), sizes=(16, 8, 4), width=8, heads=2, hidden=8, sketch=True),
        Generator(start=4, widths=(8, 8, 8, 8), style=8, flow=True),
        MaskPredictor(channels=(8, 8, 8), bottleneck=2),
    )


@pytest.fixture(scope="session")
def tiny_paper():
    def tiny_paper(use_fmp=True, **changes):
        """The paper's configuration at 64 px and 32 channels, with a 128 px generator."""
        torch.manual_seed(0)
        sizes = {"channels": [8, 16, 32], "sizes": [16, 8, 4], "style_scales": [2] * 3 + [1] * 4 + [0] * 5}
        generator = Generator(start=4, widths=[16, 16, 16, 8, 8, 8], style=32, guided=False)
        for block in (generator, *generator.blocks):
            block.to_image.weight.data *= 0.15
        return RAFSwap.assemble(
            {
                "encoder": HierarchicalEncoder(size=64, widths=[8, 8, 16, 32], depths=[1, 2, 1, 1]),
                "fusion": build_part(Fusion, folders.PAPER / "fusion", width=32, heads=2, hidden=16, **sizes | changes),
                "generator": generator,
                "mask_predictor": MaskPredictor(
                    channels=[16, 16, 16, 16, 8, 8, 8, 8], bottleneck=4, every=1, hidden=8, use_fmp=use_fmp
                ),
            }
        )

    return tiny_paper


class StandInSession:
    """In place of nudenet's network. It scores the box around what is pure blue, if that is over a hundredth."""

    def __init__(self, real):
        self.names = {
            name: 4 + row for row, name in ast.literal_eval(real.get_modelmeta().custom_metadata_map["names"]).items()
        }
        self.scores, self.box, self.seen = {"FEMALE_BREAST_EXPOSED": 0.8}, None, []

    def run(self, _, inputs):
        self.seen.append(inputs["images"])
        blue, boxes = (inputs["images"][0].transpose(1, 2, 0) == (0, 0, 1)).all(-1), np.zeros((1, 22, 3), np.float32)
        if self.box or blue.mean() > 0.01:
            left, top, width, height = self.box or cv2.boundingRect(blue.view(np.uint8))
            boxes[0, :4, 1] = left + width / 2, top + height / 2, width, height
            boxes[0, [self.names[name] for name in self.scores], 1] = list(self.scores.values())
        return [boxes]


@pytest.fixture
def classifier(monkeypatch):
    real, exposed = nudity.classifier()
    stand_in = StandInSession(real)
    monkeypatch.setattr(nudity, "classifier", lambda: (stand_in, exposed))
    return stand_in


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def flagged(classifier, target, tmp_path):
    """An ordinary portrait that the stand-in classifier objects to."""
    image = Image.open(target)
    image.paste("blue", (0, 0, 100, 100))
    image.save(tmp_path / "flagged.png")
    return tmp_path / "flagged.png"


@pytest.fixture(scope="session")
def whole():
    def whole(model, path):
        photo, transform, face = model.analyse(path)
        return Face(
            photo.pixels, transform.to_photo(face.mesh, len(face.pixels)), np.zeros(photo.pixels.shape[:2], np.uint8)
        )

    return whole


@pytest.fixture(scope="session")
def face_of():
    def face_of(model, picture):
        return model.analyse(picture).face

    return face_of


@pytest.fixture(scope="session")
def painted():
    def painted(face, outlines, colour, reach):
        covered = cv2.dilate(polygon_mask(face.mesh, len(face.pixels), *outlines), np.ones(reach)) > 0
        return np.where(covered[..., None], np.uint8(colour), face.pixels)

    return painted


@pytest.fixture(scope="session")
def is_marked():
    def is_marked(file):
        field = ".//{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType"
        stated = ElementTree.fromstring(Image.open(file).info["xmp"]).findtext(field)
        return stated == "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"

    return is_marked


@pytest.fixture(scope="session")
def priors(model):
    return model.helpers["priors"]


@pytest.fixture(scope="session")
def swapped_shape(priors):
    def swapped_shape(source_mesh, target_mesh):
        return within_outline(retargeted_shape(source_mesh, target_mesh, priors.blendshapes), target_mesh)

    return swapped_shape


@pytest.fixture(scope="session")
def make_guide(model):
    def make_guide(source_face, target_face):
        return simple_swap(source_face, target_face, model.renderer.guide_model)

    return make_guide


@pytest.fixture(scope="session")
def with_fingers():
    def with_fingers(face, point, colour=None):
        """Three shaded fingers, by default of the face's own colour, that reach a point from below. Also their mask."""
        x, y = face.mesh[point, :2].astype(int)
        fingers = np.zeros(face.parts.shape, np.uint8)
        for aside in (-31, 0, 31):
            cv2.line(fingers, (x + aside, y + abs(aside) // 2), (x + aside + 30, 560), 1, 28)
        rounded = 0.6 + 0.45 * np.sqrt(cv2.distanceTransform(fingers, cv2.DIST_L2, 3).clip(0, 14) / 14)[..., None]
        skin = face.pixels[tuple(face.mesh[[50, 280, 151], 1::-1].astype(int).T)].mean(0) if colour is None else colour
        return np.where(fingers[..., None], rounded * skin, face.pixels).clip(0, 255).astype(np.uint8), fingers > 0

    return with_fingers


@pytest.fixture
def make_clip(tmp_path):
    def make_clip(
        frames,
        name="clip.mp4",
        times=None,
        codec="libx264",
        crf=12,
        sound=None,
        turn=0,
        aspect=1,
        tags=None,
        metadata=(),
    ):
        """25 frames a second. The sound is a tone that starts after half a second."""
        path, base = tmp_path / "clips" / name, Fraction(1, 1000)
        path.parent.mkdir(exist_ok=True)
        with av.open(path, "w", options={"movflags": "+faststart"}) as output:
            output.metadata.update(metadata)
            stream = output.add_stream(
                codec, 25, {"crf": str(crf), "preset": "ultrafast", "x265-params": "log-level=none"}
            )
            context, track = stream.codec_context, sound and output.add_stream(sound, 48_000, layout="mono")
            context.height, context.width, _ = np.shape(frames[0])
            context.pix_fmt = "rgb24" if codec.endswith("rgb") else "yuv420p"
            context.time_base, context.sample_aspect_ratio = base, Fraction(aspect)
            if tags:
                context.colorspace, context.color_range, context.color_primaries, context.color_trc = tags
            if turn:
                stream.set_display_rotation(turn)
            for number, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.array(pixels), "rgb24")
                frame = (
                    frame.reformat(format="yuv420p", dst_colorspace=tags[0], dst_color_range=tags[1]) if tags else frame
                )
                frame.pts, frame.time_base = round(1000 * (times[number] if times else number / 25)), base
                output.mux(stream.encode(frame))
            if track:
                tone = np.sin(np.arange(48_000) / 10, dtype=np.float32) * (np.arange(48_000) > 24_000) / 2
                samples = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
                samples.sample_rate, samples.time_base, samples.pts = 48_000, Fraction(1, 48_000), 0
                output.mux([*track.encode(samples), *track.encode(None)])
            output.mux(stream.encode(None))
        return path

    return make_clip


@pytest.fixture(scope="session")
def frames_of():
    def frames_of(path):
        with open_video(path, "video") as video:
            return list(video.frames())

    return frames_of


def pytest_addoption(parser):
    parser.addoption("--store-results", action="store_true", help="write tests/data/results anew")

import pickle
import shutil
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch
from accelerate.utils import send_to_device
from PIL import Image
from safetensors.torch import save_file

from rafswap import FSGAN, MakeupTransfer, RAFSwap, TrainingError
from rafswap.analysis.detector import Detector
from rafswap.cli import main
from rafswap.geometry.crop import head_transform
from rafswap.geometry.mesh import five_points
from rafswap.hub import folders
from rafswap.hub.folders import TOP_LEVEL
from rafswap.hub.parts import load_part
from rafswap.makeup.config import MakeupConfig
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.networks.analysis.conditions import ConditionEstimator
from rafswap.networks.analysis.detector import DetectorNetwork
from rafswap.networks.analysis.facial_hair import FacialHairClassifier
from rafswap.networks.analysis.landmarker import FaceReader
from rafswap.networks.analysis.segmenter import Segmenter
from rafswap.networks.makeup.pigments import PigmentEstimator
from rafswap.networks.mixer import BandMixer
from rafswap.networks.rafswap.network import PARTS, SwapNetwork
from rafswap.swap.config import SwapConfig
from rafswap.swap.priors import Priors
from rafswap.training import commands
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.label import last_of_each_folder
from rafswap.training.data.looks import Looks
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.data.people import People
from rafswap.training.loop import Plan, Trainer, echoed, make_accelerator
from rafswap.training.losses.fsgan import Perceptual
from rafswap.training.losses.lpips import vgg16
from rafswap.training.losses.recogniser import MobileFaceNet, mobilefacenet
from rafswap.training.recipes.appearance import AppearanceRecipe
from rafswap.training.recipes.conditions import ConditionsRecipe
from rafswap.training.recipes.detector import CELLS, DetectorRecipe, targets
from rafswap.training.recipes.encoder import EncoderRecipe
from rafswap.training.recipes.facial_hair import FacialHairRecipe
from rafswap.training.recipes.fsgan import GENERATORS
from rafswap.training.recipes.landmarker import ReaderRecipe
from rafswap.training.recipes.makeup import MakeupRecipe
from rafswap.training.recipes.mixer import MixerRecipe
from rafswap.training.recipes.pigments import PigmentRecipe
from rafswap.training.recipes.segmenter import SegmenterRecipe
from rafswap.training.recipes.swap import SwapRecipe
from rafswap.training.start import lite_network

pytestmark = pytest.mark.slow
RECIPES = [
    "detector",
    "reader",
    "conditions",
    "facial_hair",
    "appearance",
    "mixer",
    "encoder",
    "swap",
    "residual swap",
    "pigments",
    "makeup",
    "segmenter",
    *GENERATORS,
]


def tiny_perceptual():
    return Perceptual(vgg16([(8, 2), (8, 2), (8, 3)]))


def train(recipe, run, steps, **options):
    return Trainer(recipe, Plan(steps, batch_size=3, **options), make_accelerator(run)).train()


def command(what, data, run, *options, steps=1):
    given = ["--recogniser", data / "recogniser.safetensors", "--steps", steps, "--batch-size", 2, "--device", "cpu"]
    return main(list(map(str, ["train", what, data, "-o", run, *given, *options])))


def people_in(data, model, size):
    faces = ParsedFaces(Corpus(data), model.analyzer, size)
    return People(faces, model.helpers["conditions"], MobileFaceNet(data / "recogniser.safetensors"))


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def mesh_in(model, path):
    _, transform, face = model.analyse(path)
    return transform.to_photo(face.mesh, len(face.pixels))


@pytest.fixture(scope="module")
def data(model, tmp_path_factory, examples):
    """The examples, labelled by the command, with the bundled landmarks standing in for the teacher."""
    root = tmp_path_factory.mktemp("data")
    shutil.copytree(examples, root / "portraits/images")
    for folder in ("portraits/labels", "scenes", "occluders"):
        (root / folder).mkdir()
    Image.new("L", (64, 64), 1).save(root / "portraits/labels/a.png")
    Image.effect_noise((200, 150), 50).save(root / "scenes/noise.png")
    Image.new("RGBA", (30, 20), "red").save(root / "occluders/card.png")
    torch.manual_seed(0)
    save_file(mobilefacenet().state_dict(), root / "recogniser.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commands, "teach", lambda paths, _: np.array([mesh_in(model, path) for path in paths]))
        patch.chdir(root)
        folders = ["portraits", "--scenes", "scenes", "--occluders", "occluders"]
        assert main(["train", "label", *folders, "--teacher", "-", "-o", "."]) == 0
    return root


@pytest.fixture
def make_recipe(data, model, tiny_network, tiny_lite, tiny_makeup, priors, transfer):
    def make(name):
        torch.manual_seed(0)
        if name == "detector":
            return DetectorRecipe(Corpus(data), DetectorNetwork(width=8))
        if name == "reader":
            return ReaderRecipe(Corpus(data), FaceReader(size=64, width=8, components=8, corrections=1), priors)
        if name == "conditions":
            return ConditionsRecipe(Corpus(data), ConditionEstimator(size=64, widths=(4, 8)), model.analyzer)
        if name == "segmenter":
            return SegmenterRecipe(Corpus(data), Segmenter(size=64, width=8), model.analyzer)
        if name in GENERATORS:
            generator = FSGAN.PARTS[name](size=64, width=4)
            return GENERATORS[name](Corpus(data), generator, model.analyzer, tiny_perceptual(), SwapConfig())
        recogniser = MobileFaceNet(data / "recogniser.safetensors")
        if name == "encoder":
            return EncoderRecipe(Corpus(data), deepcopy(tiny_lite.encoder), model.analyzer, recogniser)
        if name in ("pigments", "makeup"):
            looks = Looks(Corpus(data), model.analyzer, people_in(data, model, 64).identity, 64)
            if name == "pigments":
                return PigmentRecipe(looks, PigmentEstimator(size=64, widths=(8, 8), features=4, hidden=8))
            return MakeupRecipe(looks, deepcopy(tiny_makeup), transfer.helpers["pigments"], MakeupConfig())
        people, guide_model = people_in(data, model, 64), model.renderer.guide_model
        if name == "facial_hair":
            return FacialHairRecipe(people, FacialHairClassifier(32, (8, 8)), lambda faces: torch.ones(len(faces)))
        if name == "appearance":
            return AppearanceRecipe(people, AppearanceEstimator(size=32, widths=(8, 8), components=4), priors)
        if name == "mixer":
            return MixerRecipe(people, guide_model._replace(mixer=BandMixer(widths=(8, 8))), recogniser)
        return SwapRecipe(people, deepcopy(tiny_network if name == "swap" else tiny_lite), guide_model, recogniser)

    return make


@pytest.mark.parametrize("name", RECIPES)
def test_a_run_out_of_time_resumes_exactly(make_recipe, tmp_path, name):
    whole, first, resumed = (make_recipe(name) for _ in range(3))
    train(whole, tmp_path / "whole", 3)
    assert train(first, tmp_path / "broken", 3, minutes=0) == 1
    assert train(resumed, tmp_path / "broken", 3) == 3
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(resumed.auxiliary.state_dict(), whole.auxiliary.state_dict(), rtol=0, atol=0)
    assert (tmp_path / "broken/sheets/000003.jpg").is_file()


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_learns_a_batch(make_recipe, tmp_path, name):
    recipe = make_recipe(name)
    batch = recipe.batch(np.random.default_rng(0).spawn(3))
    recipe.batch = lambda _: batch
    before = sum(recipe.losses(batch).values())
    train(recipe, tmp_path, 20)
    recipe.model.train()
    assert sum(recipe.losses(batch).values()) < 0.98 * before


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", RECIPES)
def test_a_step_on_cuda_has_the_losses_that_it_has_on_the_cpu(make_recipe, tmp_path, name):
    recipe = make_recipe(name)
    batch = recipe.batch(np.random.default_rng(0).spawn(3))
    expected = sum(recipe.losses(batch).values()).item()
    recipe.to(torch.device("cuda"))
    batch, optimizer = send_to_device(batch, "cuda"), recipe.optimizer()
    for mixed, tolerance in ((False, 0.01), (True, 0.1)):
        with torch.autocast("cuda", torch.bfloat16, mixed):
            loss = sum(recipe.losses(batch).values())
        assert loss.item() == pytest.approx(expected, rel=tolerance)
        loss.backward()
    optimizer.step()
    assert all(weight.isfinite().all() for weight in recipe.model.parameters())
    with torch.no_grad():
        assert recipe.sheet(batch)[0][0].dtype == np.uint8
    recipe.export(tmp_path)
    assert any(tmp_path.rglob(folders.WEIGHTS))


def test_the_command_makes_a_model_that_swaps(data, tmp_path, source, target, result):
    assert command("swap", data, tmp_path) == 0
    trained = RAFSwap.from_pretrained(tmp_path / "model", device="cpu")(source, target)
    assert 0 < np.abs(np.asarray(trained.image).astype(int) - result.image).mean() < 5


@pytest.mark.parametrize("setting", ["fusion.use_fra", "fusion.use_sfa", "mask_predictor.use_fmp", "generator.flow"])
def test_the_command_leaves_a_part_out_and_trains_the_rest_further(data, tmp_path, model, source, target, setting):
    assert command("swap", data, tmp_path, "--set", f"{setting}=false") == 0
    trained, (part, key) = RAFSwap.from_pretrained(tmp_path / "model", device="cpu"), setting.split(".")
    assert trained.parts()[part].config[key] is False and trained(source, target).mask.getbbox()
    assert 0 < (trained.network.generator.conv.weight - model.network.generator.conv.weight).abs().max() < 0.05


def test_a_plain_folder_fine_tunes_with_the_bundled_models_alone(
    examples, tmp_path, model, source, target, result, change, capsys
):
    (folder := tmp_path / "photos").mkdir()
    for number, name in enumerate("abcdef" * 5):
        Image.open(examples / f"{name}.jpg").reduce(2).save(folder / f"{number:02}.jpg")
    Image.new("RGB", (80, 80)).save(folder / "0-empty.png")
    assert main(list(map(str, ["train", "swap", folder, "-o", tmp_path / "run", "--steps", 4, "--batch-size", 2]))) == 0
    said = capsys.readouterr()
    assert "Labelled 30 of 31" in said.out and "0-empty.png" in said.err
    assert "held out at step 0" in said.out and "held out at step 4" in said.out

    tuned, state = (
        RAFSwap.from_pretrained(tmp_path / "run/model", device="cpu"),
        torch.load(tmp_path / "run/checkpoint.pt"),
    )
    assert 0 < change(tuned(source, target).image, result.image).mean() < 0.5
    name = "generator.conv.weight"
    assert torch.equal(tuned.network.get_parameter(name), state["average"][name].half().float())
    assert not torch.equal(state["average"][name], state["model"][name])


def test_a_fresh_swap_keeps_the_encoder_that_was_trained_before_it(data, tmp_path, model):
    assert command("encoder", data, tmp_path / "first") == 0
    assert command("swap", data, tmp_path / "second", "--fresh", "--model", tmp_path / "first/model") == 0
    first, second = (RAFSwap.from_pretrained(tmp_path / run / "model").network.cpu() for run in ("first", "second"))
    assert same_weights(first.encoder, second.encoder) and not same_weights(first.encoder, model.network.encoder)
    assert same_weights(first.fusion, model.network.fusion) and not same_weights(first.fusion, second.fusion)


def test_an_encoder_of_another_size_learns_with_the_rest(data, tmp_path, model):
    assert command("swap", data, tmp_path, "--set", "encoder.depths=[1,1,1]") == 0
    assert not same_weights(
        RAFSwap.from_pretrained(tmp_path / "model", device="cpu").network.encoder.stem, model.network.encoder.stem
    )


def test_an_encoder_that_is_no_recogniser_is_explained(data, tmp_path, capsys):
    assert command("encoder", data, tmp_path, "--fresh", "--model", folders.PAPER) == 1
    assert "is no recogniser" in capsys.readouterr().err


@pytest.mark.parametrize("flow", [False, True])
def test_a_run_from_an_earlier_bundled_model_resumes_with_the_same_command(data, tmp_path, model, flow):
    """Released `lite`s had the constructors' defaults, without or with a flow."""
    network = SwapNetwork(*(kind(flow=flow) if name == "generator" else kind() for name, kind in PARTS.items()))
    people = people_in(data, model, network.size)
    train(SwapRecipe(people, network, model.renderer.guide_model, people.recogniser), tmp_path / "old", 1)
    state = torch.load(tmp_path / "old/checkpoint.pt")
    torch.save(state | {"settings": {"generator.flow": "true"} if flow else {}}, tmp_path / "checkpoint.pt")
    assert command("swap", data, tmp_path, "--learning-rate", 1e-5, steps=2) == 0
    resumed = RAFSwap.from_pretrained(tmp_path / "model", device="cpu").network
    torch.testing.assert_close(list(resumed.parameters()), list(network.parameters()), atol=0.01, rtol=0)


def test_a_fresh_swap_takes_the_priors_of_its_labels_and_a_further_one_keeps_the_models(data, tmp_path, priors):
    fitted = load_part(Priors, data / "priors")
    assert fitted.shapes.isfinite().all() and fitted.shapes.any() and not same_weights(fitted, priors)
    for run, options, expected in (("fresh", ["--fresh"], fitted), ("further", [], priors)):
        assert command("swap", data, tmp_path / run, *options) == 0
        assert same_weights(RAFSwap.from_pretrained(tmp_path / run / "model").helpers["priors"], expected)


@pytest.mark.parametrize("part", ["pigments", "makeup"])
def test_the_command_makes_a_model_that_transfers_makeup(data, tmp_path, reference, target, made_up, part):
    assert command(part, data, tmp_path, "--learning-rate", 1e-4) == 0
    trained = MakeupTransfer.from_pretrained(tmp_path / "model", device="cpu")(reference, target)
    assert 0 < np.abs(np.asarray(trained.image).astype(int) - made_up.image).mean() < 1


@pytest.mark.parametrize(
    ("part", "start", "kind"),
    [
        ("conditions", "lite", RAFSwap),
        ("appearance", "lite", RAFSwap),
        ("mixer", "lite", RAFSwap),
        ("segmenter", "lite", RAFSwap),
        ("completer", "lite", RAFSwap),
        ("reenactor", "fsgan", FSGAN),
        ("blender", "fsgan", FSGAN),
    ],
)
def test_the_command_trains_a_helping_network_into_a_model(data, tmp_path, monkeypatch, part, start, kind):
    monkeypatch.setattr(Perceptual, "pretrained", tiny_perceptual)
    options = ["--model", start, "--steps", 1, "--batch-size", 2, "--learning-rate", 1e-3, "--device", "cpu"]
    options += ["--recogniser", data / "recogniser.safetensors"] * (part in ("appearance", "mixer"))
    assert main(list(map(str, ["train", part, data, "-o", tmp_path, *options]))) == 0
    models = [kind.from_pretrained(name, device="cpu") for name in (start, tmp_path / "model")]
    before, after = (one.all_parts() for one in models)
    for name in set(before) - {"priors"}:
        moved = max(
            (old - new).abs().max()
            for old, new in zip(before[name].parameters(), after[name].parameters(), strict=True)
        )
        assert 0 < moved < 0.01 if name == part else moved == 0


def test_the_bundled_detector_file_is_the_export_of_its_weights(data, model, tmp_path, target):
    DetectorRecipe(Corpus(data), load_part(DetectorNetwork, folders.BUNDLED / "detector")).export(tmp_path)
    pixels = np.asarray(Image.open(target))
    (head,) = Detector(tmp_path / folders.DETECTOR).detect(pixels, 128, 0.5)
    assert np.abs(head.corners - model.analyzer.detector.detect(pixels, 128, 0.5)[0].corners).max() < 8  # other ranges
    assert np.abs(head.centre - head_transform(five_points(mesh_in(model, target))).centre).max() < 20


@pytest.mark.parametrize("height", [13, 20, 35, 44, 60, 90, 150])
def test_a_face_of_any_size_has_cells_that_point_at_it(data, height):
    mesh = Corpus(data).meshes[0]
    mesh = (mesh - mesh.mean(0)) * height / np.ptp(mesh[:, 1]) + 61
    wanted, _ = targets([mesh])
    hit = wanted[:, 0] > 0
    assert hit.any()
    assert np.allclose(
        wanted[hit, 5:].reshape(-1, 5, 2) * CELLS[hit, None, 2:] + CELLS[hit, None, :2], five_points(mesh), atol=1e-3
    )


def test_fine_cells_must_stay_silent_on_a_large_face(data):
    mesh = Corpus(data).meshes[0]
    wanted, counts = targets([(mesh - mesh.mean(0)) * 100 / np.ptp(mesh[:, 1]) + 64])
    fine = CELLS[:, 2] == 8
    assert counts[fine].all() and not wanted[fine].any()


def test_a_checkpoint_of_another_run_or_a_newer_release_is_refused(make_recipe, tmp_path):
    train(make_recipe("detector"), tmp_path, 1)
    with pytest.raises(TrainingError, match="another model"):
        train(make_recipe("swap"), tmp_path, 2)
    torch.save(torch.load(tmp_path / "checkpoint.pt") | {"format_version": 4}, tmp_path / "checkpoint.pt")
    with pytest.raises(TrainingError, match="newer"):
        train(make_recipe("detector"), tmp_path, 2)


def test_a_checkpoint_of_format_1_resumes_whole(make_recipe, tmp_path):
    """Version 0.2.0 wrote the file, after one step."""
    stored = torch.load(shutil.copy(TOP_LEVEL / "tests/data/format-1/checkpoint.pt", tmp_path))
    trainer = Trainer(make_recipe("swap"), Plan(2, 2), make_accelerator(tmp_path))
    torch.testing.assert_close(trainer.recipe.model.state_dict(), stored["model"], rtol=0, atol=0)
    assert list(trainer.recipe.model.state_dict()) == list(stored["model"])  # the optimiser's state goes by order
    assert all(state["exp_avg"].shape == weight.shape for weight, state in trainer.optimizer.state.items())
    assert (trainer.step, trainer.train()) == (1, 2)


def test_a_checkpoint_of_format_2_keeps_its_discriminator_and_gains_the_second(make_recipe, tmp_path):
    train(make_recipe("swap"), tmp_path, 1)
    stored = torch.load(tmp_path / "checkpoint.pt") | {"format_version": 2}
    stored["critic"] = {name: x for name, x in stored["critic"].items() if name.startswith("heads.")}
    groups = stored["optimizer"]["param_groups"][:3]
    moments = {number: stored["optimizer"]["state"][number] for number in groups[2]["params"]}
    torch.save(stored | {"optimizer": {"param_groups": groups, "state": moments}}, tmp_path / "checkpoint.pt")

    trainer = Trainer(make_recipe("swap"), Plan(2, 2), make_accelerator(tmp_path))
    heads = trainer.recipe.auxiliary.heads
    torch.testing.assert_close(heads.state_dict(prefix="heads."), stored["critic"], rtol=0, atol=0)
    assert torch.equal(trainer.optimizer.state[heads[0][0].weight]["exp_avg"], moments[min(moments)]["exp_avg"])
    assert trainer.train() == 2


def test_two_photos_of_one_person_are_paired_but_a_copy_or_a_generated_face_is_not(data, model):
    people = people_in(data, model, 64)
    people.faces.corpus.parsed[:] = np.arange(len(people.faces.corpus.parsed)) < 5
    angles = [0, 0.8, 3, 3.1, 4.7, 0.7]  # cosines of 0.7 for the first two, and of 0.995 for the next two
    people.identity = lambda index: torch.tensor([np.cos(angles[index]), np.sin(angles[index])])
    assert {index: others.tolist() for index, others in people.other_photos().items()} == {0: [1], 1: [0]}


def test_a_batch_that_cannot_be_divided_is_explained(make_recipe, tmp_path):
    with pytest.raises(TrainingError, match="multiple of 2, from 4 up"):
        train(make_recipe("detector"), tmp_path, 1, accumulate=2)


def test_the_end_of_each_folder_is_held_out(tmp_path):
    paths = [tmp_path / folder / f"{index}.jpg" for folder in "ab" for index in range(10)]
    assert np.flatnonzero(last_of_each_folder(paths, 0.2)).tolist() == [8, 9, 18, 19]


def test_a_teacher_without_mediapipe_is_explained(tmp_path, capsys, examples):
    arguments = ["train", "label", examples, "--scenes", examples, "--teacher", sys.executable, "-o", tmp_path]
    assert main(list(map(str, arguments))) == 1
    assert "mediapipe==0.10.21" in capsys.readouterr().err


def test_an_echo_is_a_recent_batch_and_every_new_one_is_used():
    batches = list(echoed(range(100), 3, np.random.default_rng(0)))
    ages = np.arange(300) // 3 - batches
    assert batches[::3] == list(range(100)) and 24 < ages.max() < 32 and ages.min() == 0


def test_a_run_with_echoes_makes_fewer_batches_for_all_its_steps(make_recipe, tmp_path):
    recipe, made = make_recipe("conditions"), []
    make = recipe.batch
    recipe.batch = lambda rngs: made.append(len(rngs)) or make(rngs)
    assert train(recipe, tmp_path, 7, echo=3) == 7 and len(made) == 3 + 1  # one is for the sheet


def test_preloading_leaves_nothing_to_be_worked_out(data, model):
    people, alone = people_in(data, model, 64), people_in(data, model, 64)
    people.preload(workers=2)
    people.faces.face.make = people.flat_face.make = people.identity.make = None
    for index in range(len(people.faces.corpus.paths)):
        assert np.abs(people.flat_face(index).pixels.astype(int) - alone.flat_face(index).pixels).mean() < 0.1
        assert people.identity(index) @ alone.identity(index) > 0.999


def test_workers_make_the_same_steps(make_recipe, tmp_path):
    alone, helped = make_recipe("reader"), make_recipe("reader")
    train(alone, tmp_path / "alone", 3)
    train(helped, tmp_path / "helped", 3, workers=2)
    assert same_weights(alone.model, helped.model)


def test_a_fresh_encoder_of_another_shape_keeps_no_weight(model, tmp_path):
    encoder = lite_network(folders.BUNDLED, [("encoder", "depths", [1, 1, 1])], False, tmp_path / "none.pt").encoder
    assert not torch.equal(encoder.stem[0].weight, model.network.encoder.stem[0].weight)
    assert all(weight.requires_grad for weight in encoder.parameters())


def test_a_wrong_key_or_a_damaged_checkpoint_is_named_on_resuming(data, tmp_path, capsys):
    assert command("swap", data, tmp_path) == 0
    assert command("swap", data, tmp_path, "--set", "fusion.colour=1") == 1 and "colour" in capsys.readouterr().err
    whole = (tmp_path / "checkpoint.pt").read_bytes()
    for content in (whole[:5000], b"", pickle.dumps({})):
        (tmp_path / "checkpoint.pt").write_bytes(content)
        assert command("swap", data, tmp_path) == 1 and "checkpoint.pt is cut off or damaged" in capsys.readouterr().err


def test_an_unfinished_run_keeps_its_length(data, tmp_path, capsys):
    arguments = list(map(str, ["train", "detector", data, "-o", tmp_path, "--minutes", 0, "--batch-size", 2]))
    assert main([*arguments, "--steps", "7"]) == main(arguments) == 0 and "Step 2 of 7." in capsys.readouterr().out
    state = torch.load(tmp_path / "checkpoint.pt")
    del state["steps"]  # as 0.7.0 wrote it
    torch.save(state, tmp_path / "checkpoint.pt")
    assert main(arguments) == 0 and "Step 3 of 3000." in capsys.readouterr().out

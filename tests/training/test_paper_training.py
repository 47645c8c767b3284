import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from stand_ins import perceptual, recogniser
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rafswap import ModelError, RAFSwap
from rafswap.analysis.parts import Part
from rafswap.cli import main, make_parser
from rafswap.hub import folders
from rafswap.hub.published import slots_of
from rafswap.training import commands
from rafswap.training.data.crops import cut_crops, read_crop
from rafswap.training.loop import Plan, Trainer, make_accelerator
from rafswap.training.losses.arcface import ArcFace
from rafswap.training.losses.lpips import LPIPS, linear_weights, vgg16
from rafswap.training.recipes.paper import PaperRecipe
from rafswap.training.start import start_from

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def paper(model, tiny_paper):
    return RAFSwap(tiny_paper(), model.analyzer)


@pytest.fixture(scope="module")
def root(paper, tmp_path_factory):
    root = tmp_path_factory.mktemp("paper")
    paper.save_pretrained(root / "tiny")
    return root


@pytest.fixture(scope="module")
def crops(paper, root, examples):
    return cut_crops(examples, root / "crops", paper, make_accelerator(root))


@pytest.fixture
def recipe(crops, tiny_paper):
    return PaperRecipe(crops, tiny_paper(), recogniser(), perceptual())


def published(network, *starts):
    """A network's tensors as a public file has them."""
    state, fir = network.state_dict(), torch.tensor(np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 16)
    return {
        name: state[ours].reshape(shape) if ours else fir if shape == (4, 4) else torch.zeros(shape)
        for name, (shape, ours) in slots_of(network).items()
        if name.startswith(starts)
    }


def without(prefix, tensors):
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items()}


@pytest.fixture(scope="module")
def trained(root, tiny_paper):
    """Another tiny network, from which the three public files are made."""
    network = tiny_paper()
    for tensor in (*network.parameters(), network.fusion.mean_style):
        tensor.data += 0.01 * torch.randn_like(tensor)
    backbone, decoder = published(network, "encoder.input_layer", "encoder.body"), published(network, "decoder")
    psp = backbone | decoder | published(network, "encoder.styles", "encoder.latlayer")
    torch.save({"state_dict": psp, "latent_avg": network.fusion.mean_style, "opts": {}}, root / "psp.pt")
    generator = {name: tensor for name, tensor in without("decoder.", decoder).items() if "noises" not in name}
    torch.save({"g_ema": generator, "latent_avg": network.fusion.mean_style[0]}, root / "stylegan.pt")
    torch.save(without("encoder.", backbone) | {"output_layer.0.bias": torch.ones(1)}, root / "arcface.pth")
    return network


def same(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


def test_psp_starts_all_but_the_new_branches(trained, root, tiny_paper):
    network = tiny_paper()
    start_from(network, root / "psp.pt", None, root / "arcface.pth")
    for part in ("encoder", "fusion.laterals", "fusion.style_heads", "generator", "fusion.fra", "mask_predictor"):
        assert same(network.get_submodule(part), trained.get_submodule(part)) == (
            part not in ("fusion.fra", "mask_predictor")
        )
    assert torch.equal(network.fusion.mean_style, trained.fusion.mean_style)


def test_stylegan_and_arcface_start_it_without_psp(trained, root, tiny_paper):
    network = tiny_paper()
    start_from(network, None, root / "stylegan.pt", root / "arcface.pth")
    assert same(network.generator, trained.generator) and same(network.encoder, trained.encoder)
    assert (network.fusion.mean_style == trained.fusion.mean_style[0]).all()
    with pytest.raises(ModelError, match="no dict named state_dict"):
        start_from(network, root / "stylegan.pt", None, root / "arcface.pth")


def test_arcface_loads_its_file_and_sees_the_papers_window(tmp_path):
    torch.manual_seed(0)
    original = ArcFace()
    tensors = without("encoder.", published(original, ""))
    assert tensors["output_layer.3.weight"].shape == (512, 25088) and "body.23.res_layer.5.fc2.weight" in tensors
    torch.save(tensors, tmp_path / "model_ir_se50.pth")
    loaded, head = ArcFace(tmp_path / "model_ir_se50.pth"), torch.rand(1, 3, 256, 256, requires_grad=True)
    (tmp_path / "model_ir_se50.pth").unlink()
    assert same(loaded, original) and not any(p.requires_grad for p in loaded.parameters())
    loaded(head)[0, 0].backward()
    seen = head.grad[0, 0].nonzero()
    assert (seen.amin(0).tolist(), seen.amax(0).tolist()) == ([35, 32], [222, 219])


def seeded_vgg():
    features, rng = vgg16(), np.random.default_rng(0)
    for weight in features.parameters():
        scale = (2 / weight[0].numel()) ** 0.5 if weight.ndim > 1 else 0.1
        weight.data = torch.tensor(scale * rng.standard_normal(weight.shape)).float()
    return features, torch.tensor(rng.uniform(-1, 1, (2, 2, 3, 32, 32))).float()


@pytest.mark.skipif(not find_spec("lpips"), reason="needs the lpips package, which `make test` installs")
def test_lpips_gives_what_the_lpips_package_does():
    """lpips 0.1.4 computed the two numbers, with this VGG in place of its own."""
    features, (first, second) = seeded_vgg()
    assert LPIPS(features, linear_weights())(first, second).tolist() == pytest.approx([0.1173437, 0.1152977], abs=1e-6)


def test_the_defaults_are_the_papers(recipe):
    args = make_parser().parse_args(["train", "paper", "photos", "-o", "run", "--arcface", "file"])
    optimizer = recipe.optimizer()
    assert (args.default_steps, args.batch_size, type(optimizer)) == (50_000, 8, torch.optim.Adam)
    assert [(group["lr"], group["betas"]) for group in optimizer.param_groups] == [(1e-4, (0.9, 0.999))]
    batch = recipe.batch(np.random.default_rng(0).spawn(500))
    assert torch.equal((batch["source"] == batch["target"]).flatten(1).all(1), batch["same"] == 1)
    assert batch["same"].mean() == pytest.approx(0.2, abs=0.05)


def test_the_losses_have_the_papers_weights_and_only_a_face_with_itself_is_reconstructed(recipe):
    batch = recipe.batch(np.random.default_rng(0).spawn(2)) | {"same": torch.tensor([1.0, 0])}
    *_, blended = recipe.run(batch)
    expected = {
        "identity": 0.15 * (1 - (recipe.recogniser(blended) * recipe.recogniser(batch["source"])).sum(1)).mean(),
        "reconstruction": (blended[0] - batch["target"][0]).square().mean() / 2,
        "perceptual": 0.8 * recipe.perceptual(blended, batch["target"]).mean(),
    }
    torch.testing.assert_close(recipe.losses(batch), expected)


def test_the_loss_falls_the_generator_stays_and_all_is_logged(recipe, tmp_path, is_marked):
    before, unseen = deepcopy(recipe.model), recipe.batch(np.random.default_rng(9).spawn(8))
    first, recipe.learning_rate = sum(recipe.losses(unseen).values()), 2e-3
    Trainer(recipe, Plan(40, 4), make_accelerator(tmp_path)).train()
    recipe.model.train()
    assert sum(recipe.losses(unseen).values()) < 0.7 * first
    torch.testing.assert_close(recipe.model.generator.state_dict(), before.generator.state_dict(), rtol=0, atol=0)
    assert not any(
        same(before.get_submodule(p), recipe.model.get_submodule(p)) for p in ("encoder", "fusion", "mask_predictor")
    )
    log = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [event.step for event in log.Scalars("perceptual")] == list(range(1, 41))
    assert is_marked(tmp_path / "sheets/000040.jpg")


def test_passes_add_up_to_the_whole_batch(recipe, tmp_path):
    """Each pass has its own batch statistics, so these are switched off."""
    recipe.model.encoder.eval().train = lambda mode: None
    moments = []
    for passes in (1, 4):
        trainer = Trainer(deepcopy(recipe), Plan(1, 4, passes), make_accelerator(tmp_path))
        trainer.advance(trainer.batches())
        moments.append([state["exp_avg"] for state in trainer.optimizer.state.values()])
    torch.testing.assert_close(*moments, rtol=1e-3, atol=1e-7)


@pytest.fixture(scope="session")
def command(examples):
    def command(root, run, *options):
        paths = [
            examples,
            "-o",
            run,
            "--model",
            root / "tiny",
            "--cache",
            root / "crops",
            "--arcface",
            root / "arcface.pth",
        ]
        return list(map(str, ["train", "paper", *paths, "--device", "cpu", "--batch-size", 4, *options]))

    return command


@pytest.fixture(scope="session")
def start(command):
    def start(root, run, *options, rank=0, processes=1, port=0):
        """The command in a process of its own, with small losses. Several get what a launcher would set."""
        env = os.environ | {"OMP_NUM_THREADS": "1"}
        if processes > 1:
            env |= dict.fromkeys(["RANK", "LOCAL_RANK"], str(rank)) | {
                "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": str(port),
            }
            env |= dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(processes))
        return subprocess.Popen(
            [sys.executable, Path(__file__).with_name("stand_ins.py"), *command(root, run, *options)], env=env
        )

    return start


def finish(*processes):
    try:
        assert [process.wait(200) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


def state(run):
    checkpoint = torch.load(run / "checkpoint.pt")
    return {"step": checkpoint["step"], "model": checkpoint["model"], "optimizer": checkpoint["optimizer"]["state"]}


def test_two_processes_make_the_same_step_as_one(root, crops, tmp_path, start):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    pair = [start(root, tmp_path / "two", "--steps", 1, rank=rank, processes=2, port=port) for rank in range(2)]
    finish(*pair, start(root, tmp_path / "one", "--steps", 1))
    one, two = state(tmp_path / "one"), state(tmp_path / "two")
    gradients = [(ours["exp_avg"], two["optimizer"][index]["exp_avg"]) for index, ours in one["optimizer"].items()]
    errors = torch.stack([(ours - theirs).norm() / (ours.norm() + 1e-7) for ours, theirs in gradients])
    assert errors.median() < 1e-3 and errors.max() < 0.2  # rounding can put one activation on its kink's other side
    weights = [torch.cat([each.flatten() for each in run["model"].values()]) for run in (one, two)]
    assert (weights[0] - weights[1]).abs().mean() < 1e-6  # a step moves a weight by 1e-4
    statistics = [{name: value for name, value in run["model"].items() if "running" in name} for run in (one, two)]
    torch.testing.assert_close(*statistics)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_exactly(root, crops, tmp_path, start):
    options = "--steps", 24, "--save-every", 3, "--accumulate", 2
    whole, killed = (start(root, tmp_path / name, *options) for name in ("whole", "killed"))
    while killed.poll() is None and not (tmp_path / "killed/sheets/000003.jpg").exists():
        time.sleep(0.02)
    killed.kill()
    assert killed.wait() == -signal.SIGKILL and 3 <= state(tmp_path / "killed")["step"] < 24
    finish(whole, start(root, tmp_path / "killed", *options))
    torch.testing.assert_close(state(tmp_path / "killed"), state(tmp_path / "whole"), rtol=0, atol=0)
    written = [(tmp_path / name / "model/fusion" / folders.WEIGHTS).read_bytes() for name in ("whole", "killed")]
    assert written[0] == written[1]


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "bf16"),
        pytest.param("cuda", "fp16", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
    ],
)
def test_mixed_precision_logs_nearly_the_same_loss(root, crops, tmp_path, device, precision, start):
    finish(
        *(
            start(root, tmp_path / kind, "--steps", 1, "--device", device, "--mixed-precision", kind)
            for kind in ("no", precision)
        )
    )
    full, mixed = (
        EventAccumulator(str(tmp_path / kind / "logs")).Reload().Scalars("perceptual")[0].value
        for kind in ("no", precision)
    )
    assert 0 < abs(mixed - full) < 0.1 * full


@pytest.fixture
def small_losses(monkeypatch):
    monkeypatch.setattr(commands, "ArcFace", recogniser)
    monkeypatch.setattr(LPIPS, "pretrained", perceptual)


def test_the_command_trains_an_ablation_that_swaps(
    trained, root, crops, small_losses, tmp_path, source, target, capsys, command
):
    options = ["--psp", root / "psp.pt", "--steps", 1, "--set", "mask_predictor.use_fmp=false"]
    assert main(command(root, tmp_path, *options, "--set", "fusion.layers=3")) == 0
    made = RAFSwap.from_pretrained(tmp_path / "model", device="cpu")
    assert same(made.network.generator, trained.generator) and len(made(source, target).attention) == 3
    for other, message in (
        (options, "another configuration"),
        ([*options, "--set", "fusion.layers=3", "--set", "fusion.use_sfa=false"], "another configuration"),
        (options[2:], "Give --psp or --stylegan"),
        ([*options, "--set", "fusion.colour=1"], "colour"),
        (["--model", folders.BUNDLED], "rafswap train swap"),
    ):
        assert main(command(root, tmp_path, *other)) == 1 and message in capsys.readouterr().err


def test_unusable_photos_are_left_out_and_the_rest_are_cut_once(
    paper, flagged, tmp_path, capsys, monkeypatch, examples
):
    for name in "ab":
        shutil.copy(examples / f"{name}.jpg", tmp_path / f"{name} ü.JPG")
    Image.new("RGB", (99, 99)).save(tmp_path / "black.png")
    (tmp_path / "cut.jpg").write_text("")
    arguments = tmp_path, tmp_path / "run/crops", paper, make_accelerator(tmp_path / "run")
    crops = cut_crops(*arguments)
    said = capsys.readouterr().out
    assert all(word in said for word in ("black.png", "cut.jpg", "flagged.png", "2 of 5"))
    _, _, head = paper.analyse(examples / "a.jpg")
    assert all(map(np.array_equal, read_crop(crops[0]), (head.pixels, head.parts)))
    written = crops[0].stat().st_mtime_ns
    assert cut_crops(*arguments) == crops and crops[0].stat().st_mtime_ns == written


def test_celebamask_is_read_as_it_is_published(paper, tmp_path, examples):
    data = tmp_path / "CelebAMask-HQ"
    (data / "CelebA-HQ-img").mkdir(parents=True)
    for number in (7, 2001, 2002):
        shutil.copy(examples / "a.jpg", data / f"CelebA-HQ-img/{number}.jpg")
        (masks := data / f"CelebAMask-HQ-mask-anno/{number // 2000}").mkdir(parents=True, exist_ok=True)
        for name, top, bottom in (
            ("skin", 0, 512),
            ("l_brow", 0, 128),
            ("hair", 0, 64),
            ("u_lip", 256, 320),
            ("mouth", 320, 384),
        ):
            mask = Image.new("RGB", (512, 512))
            mask.paste("white", (0, top, 512, bottom))
            mask.save(masks / f"{number:05}_{name}.png")
    rows = ["idx       orig_idx    orig_file", "7         119613      119614.jpg", "2001      5           000006.jpg"]
    (data / "CelebA-HQ-to-CelebA-mapping.txt").write_text("\r\n".join([*rows, "2002      200000      200001.jpg"]))
    crops = cut_crops(tmp_path, tmp_path / "crops", paper, make_accelerator(tmp_path))
    assert len(crops) == 2  # the third is a test face
    expected = [Part.HAIR, Part.BROWS, Part.SKIN, Part.SKIN, Part.LIPS, Part.MOUTH, Part.SKIN, Part.SKIN]
    assert read_crop(crops[1])[1][4::8, 0].tolist() == expected

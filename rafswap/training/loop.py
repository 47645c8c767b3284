"""The one training loop, on accelerate: a time budget, sample sheets, logs and exact resume."""

import math
import shutil
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import is_tensorboard_available, send_to_device
from PIL import Image
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from rafswap.errors import TrainingError
from rafswap.hub import folders
from rafswap.runtime import choose_device
from rafswap.safeguards.marking import save_marked
from rafswap.training.average import WeightAverage
from rafswap.training.checkpoint import CHECKPOINT, load_checkpoint, save_checkpoint
from rafswap.training.data.caches import forked
from rafswap.training.norms import share_batch_norms
from rafswap.training.recipe import Batch, Recipe

SHOWN_EXAMPLES = 32  # that are held out, and the most on a sheet
ECHOED_BATCHES = 32  # the latest ones, from which an echo is drawn


def mean_losses(steps: Sequence[Mapping[str, Tensor | float]]) -> dict[str, float]:
    return {name: float(np.mean([float(losses[name]) for losses in steps])) for name in steps[0]}


def listed(title: str, losses: Mapping[str, float]) -> str:
    return f"{title}: " + "  ".join(f"{name} {value:.4f}" for name, value in losses.items())


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int  # a whole step's, over all processes and passes
    accumulate: int = 1  # passes a step
    minutes: float = math.inf
    seed: int = 0
    save_every: int = 200
    workers: int = 0  # processes that make examples ahead of the steps
    echo: int = 1  # steps for each new batch


class Examples(Dataset[Batch]):
    """The share of a step's batch that one pass of one process takes, by the step's and the share's numbers."""

    def __init__(self, recipe: Recipe, seed: int, share: int) -> None:
        self.recipe, self.seed, self.share = recipe, seed, share

    def __getitem__(self, key: tuple[int, int]) -> Batch:
        step, part = key
        places = range(part * self.share, (part + 1) * self.share)
        return self.recipe.batch([np.random.default_rng((self.seed, step, place)) for place in places])


def echoed(batches: Iterable[Batch], times: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Data echoing (Choi et al. 2019): each batch, and then recent ones again, for a device that outruns its data."""
    recent = deque[Batch](maxlen=ECHOED_BATCHES if times > 1 else 0)
    for batch in batches:
        recent.append(batch)
        yield batch
        yield from (recent[rng.integers(len(recent))] for _ in range(times - 1))


class Objective(nn.Module):
    """The recipe's losses as a module's `forward`, where accelerate adds mixed precision and shares the gradients."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.auxiliary, self.recipe = recipe.model, recipe.auxiliary, recipe

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.recipe.losses(batch)


def make_accelerator(run: Path, device: str | None = "cpu", precision: str | None = None) -> Accelerator:
    """Under a launcher, each process gets its own device of the kind chosen."""
    chosen = choose_device(device, training=True)
    if chosen.type == "mps":
        raise TrainingError("MPS has no backward pass for antialiased resizing. Train with --device cpu or cuda.")
    if precision == "fp16" and chosen.type == "cpu":
        raise TrainingError("fp16 needs a GPU. Use bf16, or leave the precision out.")
    accelerator = Accelerator(
        cpu=chosen.type == "cpu",
        mixed_precision=precision,
        log_with="tensorboard" if is_tensorboard_available() else None,
        project_dir=run,
    )
    if accelerator.num_processes == 1:
        accelerator.state.device = chosen
    return accelerator


class Trainer:
    """An example depends on the seed, its step and its place in the batch alone.

    So a resumed run without echoes goes exactly as an unbroken one, and more processes divide the same examples.
    """

    def __init__(self, recipe: Recipe, plan: Plan, accelerator: Accelerator) -> None:
        self.recipe, self.plan, self.accelerator = recipe, plan, accelerator
        self.run, shares = Path(accelerator.project_dir), accelerator.num_processes * plan.accumulate
        self.examples = Examples(recipe, plan.seed, plan.batch_size // shares)
        if plan.batch_size % shares or self.examples.share < recipe.smallest_batch:
            raise TrainingError(
                f"The batch is divided between {shares} processes and passes, and each needs {recipe.smallest_batch} "
                f"or more. Use a batch size that is a multiple of {shares}, from {shares * recipe.smallest_batch} up."
            )
        recipe.to(accelerator.device)
        if accelerator.num_processes > 1:
            share_batch_norms(recipe.model)
            warnings.filterwarnings("ignore", "Grad strides do not match")  # a 1×1 filter's two layouts are the same
        optimizer, self.checkpoint, self.step = recipe.optimizer(), self.run / CHECKPOINT, 0
        peaks = [group["lr"] for group in optimizer.param_groups]
        self.average = WeightAverage(recipe.model, min(recipe.averaged_steps, plan.steps / 2))
        if self.checkpoint.exists():
            self.step = load_checkpoint(self.checkpoint, recipe, self.average, optimizer, accelerator.scaler)
        for group, peak in zip(optimizer.param_groups, peaks, strict=True):
            group["initial_lr"] = peak  # this command's, and not the checkpoint's
        self.schedule = LambdaLR(optimizer, partial(recipe.schedule, steps=plan.steps), last_epoch=self.step - 1)
        accelerator.gradient_accumulation_steps, accelerator.step = plan.accumulate, 0
        self.objective, self.optimizer = accelerator.prepare(Objective(recipe), optimizer)

    def batches(self) -> Iterator[Batch]:
        """This process's shares of the steps that remain."""
        accelerator, plan = self.accelerator, self.plan
        parts = range(accelerator.process_index, accelerator.num_processes * plan.accumulate, accelerator.num_processes)
        if plan.workers > 1 and self.step < plan.steps:
            self.recipe.preload(plan.workers)
        loader = DataLoader(
            self.examples,
            batch_size=None,
            sampler=list(product(range(self.step + 1, plan.steps + 1, plan.echo), parts)),
            pin_memory=accelerator.device.type == "cuda",
            generator=torch.Generator(),  # so that it draws nothing from the global one
            **forked(plan.workers),
        )
        batches = (send_to_device(batch, accelerator.device, non_blocking=True) for batch in loader)
        return echoed(batches, plan.echo, np.random.default_rng((plan.seed, self.step)))

    def fixed_batches(self, recipe: Recipe, seed: int, examples: int) -> list[Batch]:
        """Of step 0, which no run trains on."""
        share = min(self.examples.share, SHOWN_EXAMPLES)
        batches = [Examples(recipe, seed, share)[0, part] for part in range(math.ceil(examples / share))]
        return send_to_device(batches, self.accelerator.device)

    @cached_property
    def shown(self) -> Batch:
        return self.fixed_batches(self.recipe, self.plan.seed, 1)[0]

    @cached_property
    def held_out(self) -> list[Batch]:
        return self.fixed_batches(self.recipe.held_out, 0, SHOWN_EXAMPLES) if self.recipe.held_out else []

    def advance(self, batches: Iterator[Batch]) -> dict[str, float]:
        """Make one step, and give its losses."""
        accelerator, terms = self.accelerator, list[Tensor]()
        self.objective.train()
        self.step += 1
        for batch in islice(batches, self.plan.accumulate):
            with accelerator.accumulate(self.objective):
                losses = self.objective(batch)
                terms.append(torch.stack(list(losses.values())))
                accelerator.backward(terms[-1].sum())
        means = accelerator.reduce(torch.stack(terms).detach().mean(0), "mean")
        norm = accelerator.clip_grad_norm_(self.objective.parameters(), self.recipe.largest_gradient)
        if not (means.sum() if accelerator.scaler else norm).isfinite():  # a scaler skips the steps that overflow
            raise TrainingError(f"The loss stopped being a number at step {self.step}. Resume with another seed.")
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        self.average.update()
        return dict(zip(losses, means.tolist(), strict=True))

    @torch.no_grad()
    def export(self, start: Path | None) -> None:
        """Write a sheet and the model, with the parts of the model folder `start` that are not being trained."""
        if start and not folders.in_use(self.run / "model"):
            others = shutil.ignore_patterns(folders.CARD, ".*")  # its card describes other weights
            with folders.filling(self.run / "model") as folder:
                shutil.copytree(start, folder, ignore=others, copy_function=shutil.copyfile, dirs_exist_ok=True)
        self.recipe.model.eval()
        with self.average.in_place():
            self.recipe.export(self.run / "model")
            rows = self.recipe.sheet(self.shown)
        save_marked(
            Image.fromarray(np.vstack([np.hstack(row) for row in rows])), self.run / f"sheets/{self.step:06}.jpg"
        )

    @torch.no_grad()
    def validate(self) -> None:
        """Print and log the losses of the exported weights, always on the same examples of the held-out pictures."""
        if not self.held_out:
            return
        self.recipe.model.eval()
        with self.average.in_place():
            means = mean_losses([self.recipe.losses(batch) for batch in self.held_out])
        self.accelerator.log({f"held_out/{name}": mean for name, mean in means.items()}, self.step)
        tqdm.write(listed(f"held out at step {self.step}", means))

    def train(self, start: Path | None = None) -> int:
        """Go on to the plan's last step or until its time is up, and return the step reached."""
        accelerator, plan, leads = self.accelerator, self.plan, self.accelerator.is_main_process
        deadline, out_of_time, recent = time.monotonic() + 60 * plan.minutes, False, []
        batches = self.batches()
        self.run.mkdir(parents=True, exist_ok=True)
        accelerator.init_trackers("logs", init_kwargs={"tensorboard": {"purge_step": self.step + 1}})
        if leads and not self.step:
            self.validate()
        with tqdm(initial=self.step, total=plan.steps, unit="step", mininterval=1, disable=not leads) as progress:
            while self.step < plan.steps and not out_of_time:
                rate = self.schedule.get_last_lr()[0]
                recent.append(self.advance(batches))
                accelerator.log(recent[-1] | {"learning_rate": rate}, self.step)
                progress.update()
                late = torch.tensor(float(time.monotonic() > deadline), device=accelerator.device)
                out_of_time = bool(accelerator.reduce(late))  # all processes stop at one step
                last = out_of_time or self.step == plan.steps
                if last or self.step % plan.save_every == 0:
                    means = mean_losses(recent)
                    recent.clear()
                    if leads:
                        save_checkpoint(
                            self.checkpoint,
                            self.step,
                            plan.steps,
                            self.recipe,
                            self.average,
                            self.optimizer,
                            accelerator.scaler,
                        )
                        progress.write(listed(f"step {self.step}", means))
                        self.validate()
                    if leads and not last:
                        self.export(start)
        if leads:
            self.export(start)  # also for a run that was killed just after its last checkpoint
        del self.objective  # a distributed model that outlives its process group can hang the exit
        accelerator.free_memory()
        accelerator.wait_for_everyone()
        accelerator.end_training()
        return self.step

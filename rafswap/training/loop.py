"""The one training loop, on accelerate: a time budget, sample sheets, logs and exact resume."""

import math
import shutil
import time
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import is_tensorboard_available
from PIL import Image
from torch import Tensor, nn
from tqdm import tqdm

from rafswap import hub
from rafswap.errors import TrainingError
from rafswap.marking import save_marked
from rafswap.runtime import choose_device
from rafswap.training.checkpoint import CHECKPOINT, load_checkpoint, save_checkpoint
from rafswap.training.norms import share_batch_norms
from rafswap.training.recipe import Batch, Recipe


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int  # a whole step's, over all processes and passes
    accumulate: int = 1  # passes a step
    minutes: float = math.inf
    seed: int = 0
    save_every: int = 200


class Objective(nn.Module):
    """The recipe's losses as a module's `forward`, where accelerate adds mixed precision and shares the gradients."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.critic, self.recipe = recipe.model, recipe.critic, recipe

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.recipe.losses(batch)


def make_accelerator(run: Path, device: str | None = "cpu", precision: str | None = None) -> Accelerator:
    """Under a launcher, each process gets its own device of the kind chosen."""
    chosen = choose_device(device)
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

    So a resumed run goes exactly as an unbroken one, and more processes divide the same examples.
    """

    def __init__(self, recipe: Recipe, plan: Plan, accelerator: Accelerator) -> None:
        self.recipe, self.plan, self.accelerator = recipe, plan, accelerator
        self.run, shares = Path(accelerator.project_dir), accelerator.num_processes * plan.accumulate
        self.share = plan.batch_size // shares
        if plan.batch_size % shares or self.share < recipe.smallest_batch:
            raise TrainingError(
                f"The batch is divided between {shares} processes and passes, and each needs {recipe.smallest_batch} "
                f"or more. Use a batch size that is a multiple of {shares}, from {shares * recipe.smallest_batch} up."
            )
        recipe.to(accelerator.device)
        if accelerator.num_processes > 1:
            share_batch_norms(recipe.model)
            warnings.filterwarnings("ignore", "Grad strides do not match")  # a 1×1 filter's two layouts are the same
        optimizer, self.checkpoint, self.step = recipe.optimizer(), self.run / CHECKPOINT, 0
        self.peaks = [group["lr"] for group in optimizer.param_groups]
        if self.checkpoint.exists():
            self.step = load_checkpoint(self.checkpoint, recipe, optimizer, accelerator.scaler)
        self.objective, self.optimizer = accelerator.prepare(Objective(recipe), optimizer)

    def batch(self, step: int, part: int) -> Batch:
        places = range(part * self.share, (part + 1) * self.share)
        batch = self.recipe.batch([np.random.default_rng((self.plan.seed, step, place)) for place in places])
        return {name: value.to(self.accelerator.device) for name, value in batch.items()}

    def advance(self) -> dict[str, float]:
        """Make one step, and give its losses."""
        accelerator, passes = self.accelerator, self.plan.accumulate
        self.objective.train()
        for group, peak in zip(self.optimizer.param_groups, self.peaks, strict=True):
            group["lr"] = peak * self.recipe.schedule(self.step, self.plan.steps)
        self.step += 1
        terms: list[Tensor] = []
        for index in range(passes):
            batch = self.batch(self.step, index * accelerator.num_processes + accelerator.process_index)
            with accelerator.no_sync(self.objective) if index < passes - 1 else nullcontext():
                losses = self.objective(batch)
                terms.append(torch.stack(list(losses.values())) / passes)
                accelerator.backward(terms[-1].sum())
        means = accelerator.reduce(torch.stack(terms).detach().sum(0), "mean")
        norm = accelerator.clip_grad_norm_(self.objective.parameters(), self.recipe.largest_gradient)
        if not (means.sum() if accelerator.scaler else norm).isfinite():  # a scaler skips the steps that overflow
            raise TrainingError(f"The loss stopped being a number at step {self.step}. Resume with another seed.")
        self.optimizer.step()
        self.optimizer.zero_grad()
        return dict(zip(losses, means.tolist(), strict=True))

    @torch.no_grad()
    def export(self, start: Path | None) -> None:
        """Write a sheet and the model, with the parts of the model folder `start` that are not being trained."""
        if start and not hub.in_use(self.run / "model"):
            others = shutil.ignore_patterns(hub.CARD, ".*")  # its card describes other weights
            with hub.filling(self.run / "model") as partial:
                shutil.copytree(start, partial, ignore=others, copy_function=shutil.copyfile, dirs_exist_ok=True)
        self.recipe.model.eval()
        self.recipe.export(self.run / "model")
        sheet = np.vstack([np.hstack(row) for row in self.recipe.sheet(self.batch(0, 0))])
        save_marked(Image.fromarray(sheet), self.run / f"sheets/{self.step:06}.jpg")

    def train(self, start: Path | None = None) -> int:
        """Go on to the plan's last step or until its time is up, and return the step reached."""
        accelerator, plan, leads = self.accelerator, self.plan, self.accelerator.is_main_process
        deadline, out_of_time, recent = time.monotonic() + 60 * plan.minutes, False, []
        self.run.mkdir(parents=True, exist_ok=True)
        accelerator.init_trackers("logs", init_kwargs={"tensorboard": {"purge_step": self.step + 1}})
        with tqdm(initial=self.step, total=plan.steps, unit="step", mininterval=1, disable=not leads) as progress:
            while self.step < plan.steps and not out_of_time:
                recent.append(self.advance())
                accelerator.log(recent[-1] | {"learning_rate": self.optimizer.param_groups[0]["lr"]}, self.step)
                progress.update()
                late = torch.tensor(float(time.monotonic() > deadline), device=accelerator.device)
                out_of_time = bool(accelerator.reduce(late))  # all processes stop at one step
                last = out_of_time or self.step == plan.steps
                if last or self.step % plan.save_every == 0:
                    means = [f"{name} {np.mean([losses[name] for losses in recent]):.4f}" for name in recent[0]]
                    recent.clear()
                    if leads:
                        save_checkpoint(self.checkpoint, self.step, self.recipe, self.optimizer, accelerator.scaler)
                        progress.write(f"step {self.step}: " + "  ".join(means))
                    if leads and not last:
                        self.export(start)
        if leads:
            self.export(start)  # also for a run that was killed just after its last checkpoint
        del self.objective  # a distributed model that outlives its process group can hang the exit
        accelerator.free_memory()
        accelerator.wait_for_everyone()
        accelerator.end_training()
        return self.step

"""The training loop: schedule, mixed precision, weight averaging, log, checkpoints and export."""

import argparse
import copy
import json
import math
import pickle
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

import torch
from torch import Tensor, nn

from .data import Batch, MakeBatch, batches
from .files import InputError, replacing
from .optimizer import make_optimizers
from .weights import export

_WARM_UP_STEPS = 100
_AVERAGED_STEPS = 300
_LARGEST_GRADIENT = 10.0
_LOG_STEPS = 50
_BAD_STEPS = 10  # In a row, before the run is given up.


@dataclass(frozen=True)
class Recipe:
    model: nn.Module
    """What is exported. Modules without a trainable parameter keep their batch statistics too."""
    metadata: Mapping[str, str]
    """Goes into the export, and must not change when a run is resumed."""
    make_batch: MakeBatch
    criterion: nn.Module
    """Called with the model and a batch, for named losses that are added up. It may have parameters of its own."""


@dataclass(frozen=True)
class Settings:
    out: Path
    steps: int
    decay_steps: int | None = None
    rate: float = 2e-3
    weight_decay: float = 0.1
    optimizer: str = "muon"
    device: str | None = None
    precision: str | None = None
    workers: int | None = None
    save_every: int = 250
    seed: int = 0

    @staticmethod
    def add_options(parser: argparse.ArgumentParser, steps: int) -> None:
        add = parser.add_argument_group("training loop").add_argument
        add("--out", type=Path, required=True, help="folder of the run; one that holds a checkpoint is resumed")
        add("--steps", type=at_least(1), default=steps, help="in all, counting those already done (%(default)s)")
        add("--decay-steps", type=at_least(0), help="last steps, over which the rate falls to 0 (40%% of all)")
        add("--rate", type=at_least(0.0), default=Settings.rate, help="peak learning rate (%(default)s)")
        add("--weight-decay", type=at_least(0.0), default=Settings.weight_decay, help="(%(default)s)")
        add("--optimizer", choices=["muon", "adamw"], default=Settings.optimizer, help="(%(default)s)")
        add("--device", help="cpu, cuda or cuda:N (a GPU if there is one)")
        add("--precision", choices=["bf16", "f32"], help="(bf16 where the hardware has it)")
        add("--workers", type=at_least(0), help="processes that make batches (0 on a CPU, 4 on a GPU)")
        add("--save-every", type=at_least(1), default=Settings.save_every, help="steps (%(default)s)")
        add("--seed", type=at_least(0), default=Settings.seed, help="(%(default)s)")

    @staticmethod
    def from_options(options: argparse.Namespace) -> "Settings":
        return Settings(**{field.name: getattr(options, field.name) for field in fields(Settings)})

    @property
    def decay_start(self) -> int:
        return max(0, self.steps - (int(0.4 * self.steps) if self.decay_steps is None else self.decay_steps))

    def rate_at(self, step: int) -> float:
        """Warm-up, a plateau, then a straight fall. A run can be lengthened from any point of the plateau."""
        rising = (step + 1) / min(_WARM_UP_STEPS, 1 + self.steps // 10)
        return self.rate * min(rising, 1, (self.steps - step) / max(1, self.steps - self.decay_start))


def at_least(least: float) -> Callable[[str], float]:
    """An argparse type for numbers of the same type as `least`."""

    def number(text: str) -> float:
        value = type(least)(text)
        if not least <= value < math.inf:
            raise argparse.ArgumentTypeError(f"expected at least {least}, got {text}")
        return value

    return number


def _device(name: str | None) -> torch.device:
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    known = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name is not None and name not in known:
        raise InputError(f"--device is {name}, expected one that this machine has: {', '.join(known)}")
    return torch.device(name or ("cuda" if gpus else "cpu"))


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the step under way can finish and be saved."""
    received: list[int] = []
    numbers = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(number, lambda number, _: received.append(number)) for number in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


class _Run:
    """All that a checkpoint holds."""

    def __init__(self, recipe: Recipe, settings: Settings) -> None:
        self.recipe, self.settings, self.device = recipe, settings, _device(settings.device)
        self.bf16 = settings.precision == "bf16" if settings.precision else _has_bf16(self.device)
        self.trained = nn.ModuleDict({"model": recipe.model, "criterion": recipe.criterion})
        self.trained.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for module in self.trained.modules():
            weights = list(module.parameters())
            module.training = not weights or any(weight.requires_grad for weight in weights)
        self.average = copy.deepcopy(recipe.model)
        dtype = torch.bfloat16 if self.bf16 else torch.float32
        self.optimizers = [
            optimizer
            for part in self.trained.values()
            for optimizer in make_optimizers(part, settings.optimizer, settings.weight_decay, dtype)
        ]
        frozen = [key for key, weight in recipe.model.named_parameters() if not weight.requires_grad]
        self.identity = {**recipe.metadata, "optimizer": settings.optimizer, "frozen weights": " ".join(frozen)}
        self.step, self._clock_origin = 0, time.process_time()

    @property
    def cpu_seconds(self) -> float:
        """Of this process and those that it resumes, without their workers."""
        return time.process_time() - self._clock_origin

    def save(self, name: str) -> None:
        state = {
            "identity": self.identity,
            "step": self.step,
            "cpu_seconds": self.cpu_seconds,
            "trained": self.trained.state_dict(),
            "average": self.average.state_dict(),
            "optimizers": [optimizer.state_dict()["state"] for optimizer in self.optimizers],
        }
        with replacing(self.settings.out / name) as partial, partial.open("wb") as file:
            torch.save(state, file)
        export(self.average, self.recipe.metadata, self.settings.out / "model.safetensors")

    def resume(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location=self.device, weights_only=True)
            identity = state["identity"]
        except (RuntimeError, pickle.UnpicklingError, EOFError, KeyError, OSError):
            raise InputError(f"{path}: damaged, or not a checkpoint") from None
        for key, value in self.identity.items():
            if identity.get(key) != value:
                advice = "repeat that run's options, or choose another --out"
                raise InputError(f"{path} has {key} {identity.get(key)!r}, not {value!r}; {advice}")
        self.trained.load_state_dict(state["trained"])
        self.average.load_state_dict(state["average"])
        for optimizer, moments in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})  # Today's options hold.
        self.step, self._clock_origin = state["step"], time.process_time() - state["cpu_seconds"]

    def learn(self, batch: Batch) -> dict[str, float] | None:
        """One step and its losses, or None, with nothing changed, if the gradient is not finite."""
        torch.manual_seed((self.settings.seed << 32) + self.step)
        buffers = [(buffer, buffer.clone()) for buffer in self.trained.buffers()]
        batch = {key: tensor.to(self.device) for key, tensor in batch.items()}
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            losses: dict[str, Tensor] = self.recipe.criterion(self.recipe.model, batch)
        self.trained.zero_grad()
        torch.autograd.backward(list(losses.values()))
        norm = nn.utils.clip_grad_norm_(self.trained.parameters(), _LARGEST_GRADIENT, foreach=True)
        rate = self.settings.rate_at(self.step)
        self.step += 1
        if not norm.isfinite():
            for buffer, before in buffers:
                buffer.copy_(before)
            return None
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["share"]
            optimizer.step()
        newest = 1 / min(_AVERAGED_STEPS, 1 + self.step // 20)
        for mean, now in zip(self.average.state_dict().values(), self.recipe.model.state_dict().values(), strict=True):
            if mean.is_floating_point():
                mean.lerp_(now, newest)
        return {name: loss.item() for name, loss in losses.items()}

    def log(self, recent: list[dict[str, float]]) -> None:
        counts = Counter(name for losses in recent for name in losses)
        means = {name: round(sum(losses.get(name, 0) for losses in recent) / counts[name], 4) for name in counts}
        line = json.dumps({"step": self.step, "cpu_seconds": round(self.cpu_seconds), **means})
        print(line, flush=True)
        with (self.settings.out / "log.jsonl").open("a") as file:
            print(line, file=file)


def train(recipe: Recipe, settings: Settings) -> bool:
    """Trains, or goes on training, in `settings.out`. False if a signal stopped it early."""
    run = _Run(recipe, settings)
    settings.out.mkdir(parents=True, exist_ok=True)
    if (settings.out / "checkpoint.pt").exists():
        run.resume(settings.out / "checkpoint.pt")
        print(f"resuming after step {run.step} of {settings.steps}", flush=True)
    workers = settings.workers if settings.workers is not None else 4 * (run.device.type == "cuda")
    recent: list[dict[str, float]] = []
    bad_steps = 0
    with _stop_requests() as stop:
        for batch in batches(recipe.make_batch, range(run.step, settings.steps), settings.seed, workers):
            if run.step == settings.decay_start:
                run.save("before-decay.pt")
            if (losses := run.learn(batch)) is not None:
                recent.append(losses)
                bad_steps = 0
            else:
                print(f"step {run.step} is left out: its gradient is not finite", flush=True)
                if (bad_steps := bad_steps + 1) == _BAD_STEPS:
                    raise InputError(f"training diverged at step {run.step}; try a lower --rate")
            if run.step % _LOG_STEPS == 0 or run.step == settings.steps:
                run.log(recent)
                recent = []
            if stop:
                break
            if run.step % settings.save_every == 0:
                run.save("checkpoint.pt")
        run.save("checkpoint.pt")
    return run.step >= settings.steps

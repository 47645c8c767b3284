"""Join the calls that several threads make to one network at about the same time, as a GPU needs them."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn

PATIENCE = 0.004  # seconds for which a call waits for others


def mapped(change: Callable[..., Any], *trees: Any) -> Any:
    """Apply a function to the tensors at each place of some tuples, lists or dictionaries that are built alike."""
    first = trees[0]
    if isinstance(first, Tensor):
        return change(*trees)
    if isinstance(first, dict):
        return {key: mapped(change, *(tree[key] for tree in trees)) for key in first}
    if isinstance(first, list | tuple):
        return getattr(first, "_make", type(first))(mapped(change, *parts) for parts in zip(*trees, strict=True))
    return first


def batched(call: Callable[..., Any], shared: int = 0) -> Callable[..., Any]:
    """Each call is a batch of one. Those with the same shapes and the same first `shared` arguments are joined."""
    waiting, lock = dict[str, list[tuple[Any, Future]]](), threading.Lock()

    def run(common: Sequence[Any], group: list[tuple[Any, Future]]) -> None:
        try:
            args, kwargs = mapped(lambda *tensors: torch.cat(tensors), *(inputs for inputs, _ in group))
            output = call(*common, *args, **kwargs)
            for place, (_, future) in enumerate(group):
                future.set_result(mapped(lambda x, place=place: x[place : place + 1], output))
        except BaseException as error:
            for _, future in group:
                future.set_exception(error)

    def join(*args: Any, **kwargs: Any) -> Any:
        inputs, future = (args[shared:], kwargs), Future[Any]()
        key = repr(([*map(id, args[:shared])], mapped(lambda x: x.shape, inputs)))
        with lock:
            waiting.setdefault(key, []).append((inputs, future))
            leads = len(waiting[key]) == 1
        if leads:
            time.sleep(PATIENCE)
            with lock:
                group = waiting.pop(key)
            run(args[:shared], group)
        return future.result()

    return join


def in_batches[Module: nn.Module](network: Module) -> Module:
    """A network that shares this one's weights, and joins its calls."""
    twin = copy(network)
    if isinstance(twin, nn.ModuleDict):
        twin._modules = {name: in_batches(part) for name, part in twin.items()}
    elif callable(swap := getattr(network, "swap", None)):
        vars(twin)["swap"] = batched(swap, shared=1)
    else:
        vars(twin)["forward"] = batched(network.forward)
    return twin

"""Where networks run. None of this is a param: a GPU's cache is valid for a CPU."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from dronesift.common.errors import DronesiftError

NVIDIA_DRIVER = Path("/dev/nvidiactl")


def best_device() -> torch.device:
    """CUDA when present: under torchrun, this process's card. `CUDA_VISIBLE_DEVICES=` hides it."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def device_in_words() -> str:
    """With the reason, where there is a card that torch cannot use."""
    if (device := best_device()).type == "cuda":
        return f"the GPU ({torch.cuda.get_device_name(device)})"
    if not NVIDIA_DRIVER.exists() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "the CPU"
    why = (
        f"its driver may be too old for CUDA {torch.version.cuda}. Update it, or install a torch"
        if torch.version.cuda
        else "this torch is for CPUs alone. Install one"
    )
    return f"the CPU, NOT the NVIDIA card: {why} that is built for the driver"


def reseed(device: torch.device, seed: int) -> None:
    """As `torch.manual_seed` does, which is too slow to call at every step."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def training_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; emulating it would be slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def inference_precision(device: torch.device) -> torch.autocast:
    """Half precision on a GPU. A CPU keeps float32, so that all CPUs give one answer."""
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Without waiting for the GPU to finish what it is doing."""
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


@cache
def fused(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For long runs of elementwise steps, each of which would pass over the GPU's memory."""
    # Without Triton or a C compiler it runs as it is written, with a warning.
    return torch._dynamo.config.patch(suppress_errors=True)(torch.compile(function))


@contextmanager
def out_of_memory_means(cure: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise DronesiftError(f"The GPU ran out of memory. {cure}") from error

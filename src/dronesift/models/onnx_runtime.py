"""Running an exported network. It needs no torch, which is slow to import."""

import os
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType

from dronesift.boxes import Array
from dronesift.common.errors import DronesiftError
from dronesift.common.parallel import thread_count

INPUT, OUTPUT = "window", "candidates"

Network = Callable[[Array], Array]


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it reports to its makers otherwise, from the import
    import onnxruntime

    return onnxruntime


def onnx_network(graph: bytes) -> Network:
    return _loaded(graph, max(thread_count() // 2, 1))  # the other cores decode


@lru_cache(4)  # once a process, and not once a file
def _loaded(graph: bytes, threads: int) -> Network:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Between frames, the cores are the decoder's.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Regions come in too many shapes to plan for, and an arena would only grow.
    options.enable_mem_pattern = options.enable_cpu_mem_arena = False
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors have no other base
        raise DronesiftError("The model's int8 network is damaged. Copy the file again.") from error
    return lambda windows: session.run([OUTPUT], {INPUT: windows})[0]

"""What runs sift's network on regions. The fast way needs no torch, which is slow to import."""

from dronesift.boxes import Array
from dronesift.models.onnx_runtime import Network, onnx_network
from dronesift.models.sift.features import motion_features
from dronesift.models.weights import ModelFile, TrainingCard


def region_network(model: ModelFile[TrainingCard], int8: bool) -> Network:
    """`export.CandidateRows`, on arrays."""
    if model.int8 and int8:
        graph = onnx_network(model.int8)
        return lambda windows: graph(motion_features(windows))
    return torch_network(model)


def torch_network(stored: ModelFile[TrainingCard]) -> Network:
    import torch

    from dronesift.models.export import CandidateRows
    from dronesift.models.model import Model

    model = Model.ready(stored)
    rows = CandidateRows(model.detector)

    @torch.inference_mode()
    def run(windows: Array) -> Array:
        return rows(torch.from_numpy(windows).to(model.device)).cpu().numpy()

    return run

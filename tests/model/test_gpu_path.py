"""The branches that a GPU takes, run without one."""

import torch

from parity.options import CheckOptions
from parity.run import run_check
from parity.script import random_batches
from polylm_torch.model.losses import compute_losses
from polylm_torch.training.adam import global_norm
from tests.helpers import TOY, TOY_RECORDING, random_checkpoint


def test_they_match_the_original(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False), raising=False)
    assert not torch.ones(1).is_cpu
    report = run_check(CheckOptions(TOY, against=TOY_RECORDING))
    assert report.passed, report.text()


def test_they_never_read_a_value_on_the_host():
    """The meta device has no values, so reading one, or a shape that depends on one, would raise."""
    checkpoint, device = random_checkpoint(dropout=0.1), torch.device("meta")
    model = checkpoint.model.on(device, torch.bfloat16).network.train()
    batch = next(random_batches(checkpoint, 0)).to(device)
    outputs = model(batch)
    compute_losses(outputs, 1.5, 0.1).loss.backward()
    norm = global_norm([parameter.grad for parameter in model.parameters()])
    model.update_running_means(batch.targets, outputs.log_qp.exp(), outputs.qd, norm.isfinite())
    assert (norm.device, norm.dtype) == (device, torch.float32)

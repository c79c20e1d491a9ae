"""The operations that the model's speed comes from. Each is tested against its plain formula."""

from polylm_torch.model.ops.attention import attention
from polylm_torch.model.ops.dropout import add_dropped, drop
from polylm_torch.model.ops.linear import linear, linear_gelu
from polylm_torch.model.ops.logsumexp import logsumexp_of_scores
from polylm_torch.model.ops.table import SharedTable

__all__ = ["SharedTable", "add_dropped", "attention", "drop", "linear", "linear_gelu", "logsumexp_of_scores"]

"""PolyLM as a TF1 graph with the original's variable names: a literal transcription of its formulas.

It takes plain numbers and arrays and shares no code with polylm_torch, so that one mistake cannot sit
on both sides of a parity check.
"""

from reference_tf.session import Reference
from reference_tf.settings import Schedule, Sizes

__all__ = ["Reference", "Schedule", "Sizes"]

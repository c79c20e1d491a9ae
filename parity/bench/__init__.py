"""Measurements of speed and memory, apart from the proof."""

PEERS = {"train": "reference_tf", "infer": "reference_tf", "encode": "transformers", "label": "onnxruntime"}  # by task

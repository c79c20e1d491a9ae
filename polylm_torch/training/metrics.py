"""A run's figures on disk: metrics.jsonl, and TensorBoard events when that package is installed."""

import json
import time
from importlib.util import find_spec
from pathlib import Path

from polylm_torch.files import write_text


class Metrics:
    def __init__(self, folder: Path, step: int) -> None:
        """Figures from after `step` are dropped: those steps were lost, and are about to be taken again."""
        self._path = folder / "metrics.jsonl"
        if self._path.exists():
            lines = self._path.read_text().splitlines(keepends=True)
            write_text(
                self._path, "".join(line for line in lines if line.endswith("}\n") and json.loads(line)["step"] <= step)
            )
        self._events = None
        if find_spec("tensorboard"):
            self._events = folder / "tensorboard" / f"events.out.tfevents.{time.time():.3f}"
            self._events.parent.mkdir(exist_ok=True)
            self._add_event(file_version="brain.Event:2")
            self._add_event(step=step + 1, session_log={"status": "START"})  # TensorBoard drops them too

    def write(self, step: int, figures: dict[str, float]) -> None:
        with open(self._path, "a") as file:
            file.write(json.dumps({"step": step, **figures}) + "\n")
        self._add_event(step=step, summary={"value": [{"tag": tag, "simple_value": x} for tag, x in figures.items()]})

    def _add_event(self, **fields: object) -> None:
        if self._events:
            # Not torch's SummaryWriter, which loads all of TensorFlow wherever that is installed.
            from tensorboard.compat.proto.event_pb2 import Event
            from tensorboard.summary.writer.record_writer import RecordWriter

            with open(self._events, "ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())

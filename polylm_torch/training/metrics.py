"""A run's figures on disk: metrics.jsonl, and TensorBoard events when that package is installed."""

import json
import re
import time
from importlib.util import find_spec
from pathlib import Path

from polylm_torch.checkpoint.locate import METRICS_FILE
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.writing import write_text

_OUR_LINE = re.compile(r'{"step": (\d+), "loss": [^,]+, "lm_loss": [^,]+, "d_loss": .*"tokens_per_second": [^}]+}')


def read_metrics(folder: Path) -> list[tuple[int, str]]:
    """The lines of a folder's metrics.jsonl with their steps. A file that another program wrote is refused."""
    path = folder / METRICS_FILE
    lines = [line for _, line in read_lines(path)] if path.exists() else []
    matches = [_OUR_LINE.fullmatch(line) for line in lines]
    if len(lines) > 1 and not lines[-1].endswith("}") and '{"step": '.startswith(lines[-1][:9]):
        matches.pop()  # cut short by a crash
    if not all(matches):
        raise InputError(f"{path} was not written by `polylm train`; move it, or use another --model_dir")
    return [(int(match[1]), match[0]) for match in matches if match]


class Metrics:
    def __init__(self, folder: Path, step: int) -> None:
        """Figures from after `step` are dropped: those steps were lost, and are about to be taken again."""
        self._path = folder / METRICS_FILE
        if self._path.exists():
            write_text(self._path, "".join(f"{line}\n" for at, line in read_metrics(folder) if at <= step))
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

"""What commands print, and the exit status that an error gives."""

import io
import logging
import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from polylm_torch.api.outputs import deliver, has_failed
from polylm_torch.cli.guard import guarding_arguments
from polylm_torch.errors import DivergedError, InputError
from polylm_torch.process import is_first_rank
from polylm_torch.writing import write_json

log = logging.getLogger(__name__)

_MOST_ROWS_SHOWN = 20
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_EXTRAS = {"tensorflow": "parity", "h5py": "parity", "matplotlib": "plot"}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Ctrl-C also ends the `tee` that a run's notes go to, and the run must still reach its save.
        with suppress(OSError):
            tqdm.write(printable(record.getMessage()), file=sys.stderr)  # above the progress bar, if there is one


def run_command(parse: Callable[[], Namespace], command: Callable[[Namespace], int | None]) -> int:
    """Run with the library's notes on standard error, and turn errors into a line and an exit status."""
    loggers = [logging.getLogger(package) for package in ("parity", "polylm_torch")]
    notes = _Notes()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a word that the locale cannot spell
    for logger in loggers:
        logger.addHandler(notes)
        logger.setLevel(logging.INFO if is_first_rank() else logging.ERROR)
    try:
        args = parse()
        with guarding_arguments(args):
            status = command(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        log.error("error: %s", error)
        return 2
    except DivergedError as error:
        log.warning("error: %s", error)  # every rank has it, and only the first is heard at this level
        return 1
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        if _EXTRAS[error.name] == "parity" and sys.version_info >= (3, 15):
            log.error("error: this needs %s, which has no build for this Python; use 3.14", error.name)
            return 2
        log.error(
            "error: this needs %s; in the project's folder, run: pip install '.[%s]'", error.name, _EXTRAS[error.name]
        )
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        for logger in loggers:
            logger.removeHandler(notes)


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The first column is aligned left, the others right."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def write_figures(path: Path | None, figures: object) -> None:
    """For `--json`, if it was given."""
    if path:
        deliver(Path(path).expanduser(), lambda destination: write_json(destination, figures))


def report_written(*paths: Path | None) -> None:
    for path in filter(None, paths):
        if not has_failed(Path(path)):
            print(printable(f"wrote {path}"))


def report_rows(skipped: Sequence[str], doubtful: Sequence[str]) -> None:
    for outcome, faults in ("skipped", skipped), ("answered, but doubtful", doubtful):
        for fault in faults[:_MOST_ROWS_SHOWN]:
            log.warning("%s: %s", outcome, fault)
        if more := faults[_MOST_ROWS_SHOWN:]:
            log.warning("%s: %d more rows, which --json lists", outcome, len(more))

"""What a check did not verify. An option is recommended only if it was not given."""

from parity.faults import FAULTS
from parity.options import CheckOptions
from parity.recording import REFERENCE_NAME, Recording
from parity.report import Report
from polylm_torch.checkpoint.state import Checkpoint

# What a recording may lack, and the part of a path that shows it does not.
_RECORDED = {
    "layer outputs": "/outputs/prediction/",
    "gradients": "/gradients/",
    "dropout": "/keep/",
    "training steps": "/tower_0/",
    "several towers": "/tower_1/",
    "steps from zeroed moments": "fresh_steps/",
    "queries": "queries/",
    "neighbours": "neighbours/",
}


def not_verified(options: CheckOptions, checkpoint: Checkpoint, script: Recording, report: Report) -> list[str]:
    if not any(check.bound for check in report.checks):
        return ["Everything: the comparison could not begin. Is the recording of another checkpoint?"]
    gaps = []
    if report.expected.startswith(REFERENCE_NAME):  # live, or recorded from it earlier
        gaps += [
            "The original program on this checkpoint: the expected side is the TensorFlow reference.",
            f"The number of heads ({checkpoint.model.config.n_attention_heads}): both sides got the same.",
        ]
        if report.corpus is None:
            advice = "" if options.corpus else " A live check's --corpus judges it on real text."
            gaps.append(f"The vocabulary: both sides read the same one.{advice}")
        elif report.corpus.predicts_well:
            gaps.append("The vocabulary's rarer words: a few hundred slots of text would not show a swap among them.")
        elif not report.corpus.objection:
            gaps.append(
                "The vocabulary, beyond its commonest words: the model predicts too little of this text. "
                "It may be barely trained, or the text short or of another kind."
            )
    if not options.against:
        gaps += ["Steps on several towers."] if options.towers == 1 else []
    elif absent := [name for name, mark in _RECORDED.items() if not any(mark in path for path in script)]:
        gaps.append(f"What the recording does not hold: {', '.join(absent)}.")
    gaps += [
        "The attention key biases after a step: their true gradient is 0, and they affect no output.",
        "Tokenising, lemmatising and the order of the examples.",
        f"Any device and precision but {options.device} and {options.precision}.",
    ]
    if not options.self_test:
        gaps.append("That the check would notice a fault on this checkpoint. --self_test shows it.")
    elif impossible := [fault.name for fault in FAULTS if not fault.applies(checkpoint)]:
        gaps.append(f"Faults in parts that this model lacks: {'; '.join(impossible)}.")
    return gaps

"""What only a notebook keeps: the outputs of cells, the last traceback, and the models of a cell's earlier runs."""

from __future__ import annotations

from leaklab.analysis.suspect import finding_at
from leaklab.model.result import Finding
from leaklab.model.units import counted, size
from leaklab.recording.lines import Record
from leaklab.recording.reader import Recording


def findings(recording: Recording) -> list[Finding]:
    found = []
    for record in recording.all("leftovers")[-1:]:
        for kept in sorted(record["kept"], key=lambda kept: -kept["bytes"]):
            found.append(_RULES[kept["what"]](kept))
            found[-1].bytes = kept["bytes"]
    return found


def remark(found: list[Finding]) -> str:
    """For the end of the headline. These bytes are older than the steps, so they leave the verdict alone."""
    total = sum(finding.bytes or 0 for finding in found)
    return f" The notebook itself keeps {size(total)} from earlier runs of cells." if found else ""


def _outputs(kept: Record) -> Finding:
    name, largest = kept["largest"]
    models = f", and through them {counted(kept['models'], 'model')}" if kept["models"] else ""
    outputs = counted(kept["count"], "output of a cell", "outputs of cells")
    return finding_at(
        kept["site"],
        "model-churn" if kept["models"] else "python-container",
        f"`{kept['holder']}` keeps {outputs}{models}. That is {size(kept['bytes'])} that no variable of yours holds.",
        "End such a cell with `;` so that its value is not kept. To free what is there, run `%reset -f out` "
        "and then `get_ipython().user_ns_hidden.clear()`.",
        kept["holder"],
        f"The largest is `{name}`, with {size(largest)}.",
        "The History that fit() returns keeps its model, so each run of the cell adds one." if models else "",
    )


def _traceback(kept: Record) -> Finding:
    return finding_at(
        kept["site"],
        "python-container",
        f"The traceback of the last {kept['error']} keeps the local variables of its frames: {size(kept['bytes'])}.",
        "The notebook keeps it for %debug. Run a cell that fails harmlessly, such as `1 / 0`, to replace it.",
        "sys.last_traceback",
        f"They include {counted(kept['models'], 'model')}." if kept["models"] else "",
    )


def _models(kept: Record) -> Finding:
    return finding_at(
        kept["site"],
        "model-churn",
        f"The model is built anew on each run of a cell, and {counted(kept['models'], 'earlier one')} still "
        f"{'takes' if kept['models'] == 1 else 'take'} {size(kept['bytes'])}.",
        "Build the model in a cell of its own. Or begin the cell with `model = None; gc.collect()`.",
        "earlier models",
        "No variable of yours refers to them. A model is a reference cycle, and goes only with a full collection.",
    )


_RULES = {"outputs": _outputs, "traceback": _traceback, "models": _models}

"""The commands that only read: report, compare and explain. None needs TensorFlow."""

from __future__ import annotations

import argparse

from leaklab.report.saving import write_json
from leaklab.supervisor import outputs


def report(options: argparse.Namespace) -> int:
    outputs.check_destinations(options, options.recordings)
    runs = [outputs.Snapshot(path, options.limit) for path in options.recordings]
    if len(runs) == 1:
        outputs.write_run(runs[0], options)
        print(outputs.run_text(runs[0], options.redact))
    else:
        from leaklab.report.ranks import workers_text

        outputs.write_workers(runs, options)
        print(workers_text(runs, redact=options.redact))
    return outputs.exit_status(runs, options.fail_on)


def compare(options: argparse.Namespace) -> int:
    from leaklab.api import comparison

    outputs.check_destinations(options, [options.before, options.after])
    before, after = (outputs.Snapshot(path, options.limit) for path in (options.before, options.after))
    compared = comparison.compare(before, after)
    if options.json:
        write_json(options.json, compared.to_dict(options.redact))
    if options.html:
        compared.save_html(options.html, redact=options.redact)
    print(compared.text(options.redact))
    return outputs.exit_status([after], options.fail_on)


def explain(options: argparse.Namespace) -> int:
    from leaklab.api import explanation

    outputs.check_destinations(options, [options.log])
    explained = explanation.explain(options.log)
    shown = explained.redacted() if options.redact else explained
    if options.json:
        write_json(options.json, shown.to_dict())
    if options.html:
        explained.save_html(options.html, redact=options.redact)
    print(shown)
    return 0

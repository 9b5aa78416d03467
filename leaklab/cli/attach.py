"""`leaklab attach`: watches a running process from outside."""

from __future__ import annotations

import argparse

from leaklab.cli.shared_options import output_options
from leaklab.supervisor.attachment import attach
from leaklab.supervisor.options import AttachOptions


def execute(arguments: argparse.Namespace) -> int:
    options = AttachOptions(
        pid=arguments.pid,
        output=output_options(arguments),
        recording=arguments.recording,
        duration=arguments.duration,
        stall_after=arguments.stall_after,
    )
    return attach(options)

"""Asks leaklab what a notebook itself keeps."""

WATCH = "%%leaklab --as run\npass"
FREE = "%reset -f out\nget_ipython().user_ns_hidden.clear()"
FOUND = "[(f.kind, f.holder, f.file, f.line, round(f.bytes, -6) // 10**6) for f in run.result.findings]"


def found(kernel):
    kernel.run(WATCH)
    return kernel.value(FOUND)

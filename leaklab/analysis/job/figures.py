"""The figures that decide which process a job's diagnosis is about."""

# Share of the job's time. A process that lives for less gives back what it gained, so its growth is not the job's.
LASTING_SHARE = 0.5
# Seconds. A process that was seen so shortly before the job's end lived to that end.
AT_THE_END_SECONDS = 2.0
# Share of the steps. Workers that end within this last part of them have only finished first.
WINDING_UP_SHARE = 0.15
# Share of the children's growth. If findings inside them account for less, the rest is a finding of its own.
EXPLAINED_INSIDE_SHARE = 0.65
# Share of the largest process's memory. The plain loop of a smaller, short-lived one does not make the job's steps.
MAIN_PROCESS_SHARE = 0.5
# Seconds. An unwatched process that ends sooner is a helper, and no gap in the diagnosis.
UNWATCHED_SECONDS = 2.5
# Bytes. An unwatched process with less is no gap, unless it is a Python that the watcher was kept out of.
UNWATCHED_BYTES = 30_000_000
# Processes that are diagnosed for having grown most, and as many for having lived longest. It bounds the time.
MOST_DIAGNOSED = 8

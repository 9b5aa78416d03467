"""Everything that can be planted in a host program. The accepted kinds and lines are model-labelled."""

from . import buffers, decoys, healthy, pipelines, process, python_objects, runtime, spikes, unknown

UNKNOWN = unknown.PLANTS
FAULTS = [*runtime.PLANTS, *pipelines.PLANTS, *python_objects.PLANTS, *process.PLANTS, *spikes.PLANTS, *UNKNOWN]
HEALTHY = [*healthy.PLANTS, *buffers.PLANTS]
HARMLESS_DECOYS = decoys.HARMLESS
DECOYS = [*decoys.HARMLESS, *decoys.AT_EVERY_STEP]
PLANTS = {plant.name: plant for plant in FAULTS + HEALTHY + DECOYS}

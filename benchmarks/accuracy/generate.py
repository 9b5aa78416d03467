"""Draws programs from a seed: plants of random sizes in a random host, with noise."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterator

from .hosts import HOSTS, Host
from .plants import DECOYS, FAULTS, HARMLESS_DECOYS, HEALTHY, PLANTS, UNKNOWN
from .plants.plant import Needs, Plant, Role
from .program import Part, Program, build

# The runs take these turns: whether the first plant is a fault, and what is done with it.
TURNS = [
    (Role.FAULT, "plain"),
    (Role.HEALTHY, "plain"),
    (Role.FAULT, "decoy"),
    (Role.FAULT, "late"),
    (Role.HEALTHY, "decoy"),
    (Role.FAULT, "cut"),
    (Role.FAULT, "two"),
    (Role.HEALTHY, "cut"),
    (Role.FAULT, "decoy"),
    (Role.FAULT, "plain"),
    (Role.HEALTHY, "plain"),
]
EXTRA_SHARE = 0.15  # Of the other turns, this share starts late too, and this share is cut too.
LATE_STARTS = (0.3, 0.5, 0.7, 0.8, 0.9)  # As shares of the run.
FEWEST_STEPS_OF_A_FAULT = 15  # Before a cut. Fewer would be neither a fault nor healthy.
MOST_TORN_BYTES = 400  # The record of the ending, and a sample or two.
WITHOUT_TENSORFLOW_SHARE = 0.75  # Of the programs that need none. Its import is most of a run's time.
IDLE_SECONDS = 2.0

TAGS = {
    *PLANTS,
    *(plant.kinds[0] for plant in FAULTS),
    *(variant for _, variant in TURNS),
    *("fault", "healthy", "unknown"),
}


def generate(seed: int) -> Iterator[Program]:
    """Programs without end. The same seed and place give the same program."""
    order = random.Random(seed)
    any_fault = _in_rotation(FAULTS, order)
    any_healthy = _in_rotation(HEALTHY, order)
    fit_for = {
        "plain": any_fault,
        "cut": any_fault,
        "decoy": _in_rotation(UNKNOWN, order, by_kind=False),
        "late": _in_rotation([plant for plant in FAULTS if _may_start_late(plant)], order),
        "two": _in_rotation([plant for plant in FAULTS if plant.verdicts == ("leak",)], order),
    }
    for index, (role, variant) in enumerate(itertools.cycle(TURNS)):
        plants = any_healthy
        if role is Role.FAULT:
            plants = fit_for[variant]
        yield draw(next(plants), variant, random.Random(f"{seed}/{index}"))


def _in_rotation(plants: list[Plant], order: random.Random, by_kind: bool = True) -> Iterator[Plant]:
    """Every kind of fault comes equally often, and so does every plant within its kind."""
    groups = defaultdict(list)
    for plant in order.sample(plants, len(plants)):
        if by_kind and plant.role is Role.FAULT:
            groups[plant.kinds[0]].append(plant)
        else:
            groups[plant.name].append(plant)
    for group in itertools.cycle([itertools.cycle(group) for group in groups.values()]):
        yield next(group)


def draw(plant: Plant, variant: str, rng: random.Random) -> Program:
    steps = 6 * rng.randint(50, 90)  # Hosts divide the steps into three or six epochs.
    size = 1e6 * math.exp(rng.uniform(*map(math.log, plant.megabytes)))
    first_step = 0
    if _may_start_late(plant) and (variant == "late" or rng.random() < EXTRA_SHARE):
        first_step = int(steps * rng.choice(LATE_STARTS))
    parts = [Part(plant, steps, size, first_step)]
    if variant == "two":
        parts.append(_second_fault(parts[0], rng))
    if variant == "decoy":
        parts.append(_decoy(parts[0], rng))
    rng.shuffle(parts)

    cut_at = None
    torn_bytes = 0
    if variant == "cut" or rng.random() < EXTRA_SHARE:
        cut_at = rng.choice([step for step in range(steps) if all(_may_be_cut(part, step) for part in parts)])
        torn_bytes = rng.choice([0, rng.randint(1, MOST_TORN_BYTES)])
    host = _host([part.plant for part in parts], rng)
    return build(
        parts,
        host,
        noise_bytes=rng.choice([1000, 1_000_000, 4_000_000]),
        pause=round(IDLE_SECONDS / steps, 4),
        use_dataset=Needs.DATASET in host.offers and rng.random() < 0.5,
        cut_at=cut_at,
        torn_bytes=torn_bytes,
        tags=_tags(parts, cut_at),
    )


def _may_start_late(plant: Plant) -> bool:
    return bool(plant.body) and plant.may_start_late


def _may_be_cut(part: Part, steps_run: int) -> bool:
    """A late fault may also be cut before it begins, which makes the run healthy."""
    if steps_run < part.plant.earliest_cut * part.steps:
        return False
    fewest = max(FEWEST_STEPS_OF_A_FAULT, part.plant.earliest_cut * (part.steps - part.first_step))
    return steps_run <= part.first_step or steps_run >= part.first_step + fewest


def _second_fault(first: Part, rng: random.Random) -> Part:
    """A leak of another kind, which is neither lost beside the first nor hides it."""
    leaks = [plant for plant in FAULTS if plant.verdicts == ("leak",) and plant.body]
    others = [plant for plant in leaks if plant.kinds[0] != first.plant.kinds[0] and hosts_for([first.plant, plant])]
    plant = rng.choice(others)
    least, most = plant.megabytes
    size = min(max(first.size * 2 ** rng.uniform(-1, 1), least * 1e6), most * 1e6)
    return Part(plant, first.steps, size)


def _decoy(beside: Part, rng: random.Random) -> Part:
    decoys = HARMLESS_DECOYS
    if beside.plant.role is Role.FAULT:
        decoys = DECOYS
    plant = rng.choice([decoy for decoy in decoys if hosts_for([beside.plant, decoy])])
    return Part(plant, beside.steps, size=0)


def hosts_for(plants: list[Plant]) -> list[Host]:
    return [host for host in HOSTS if all(plant.needs in host.offers for plant in plants)]


def _host(plants: list[Plant], rng: random.Random) -> Host:
    hosts = hosts_for(plants)
    light = [host for host in hosts if not host.uses_tensorflow]
    if light and rng.random() < WITHOUT_TENSORFLOW_SHARE:
        return rng.choice(light)
    return rng.choice([host for host in hosts if host.uses_tensorflow])


def _tags(parts: list[Part], cut_at: int | None) -> tuple[str, ...]:
    begun = [part.plant for part in parts if cut_at is None or part.first_step < cut_at]
    faults = [plant for plant in begun if plant.role is Role.FAULT]
    variants = {
        "decoy": any(plant.role is Role.DECOY for plant in begun),
        "late": any(part.first_step for part in parts),
        "cut": cut_at is not None,
        "two": len(faults) > 1,
    }
    applies = variants | {
        "plain": not any(variants.values()),
        "fault": bool(faults),
        "healthy": not faults,
        "unknown": any(plant in UNKNOWN for plant in faults),
    }
    names = [*(plant.name for plant in begun), *(plant.kinds[0] for plant in faults)]
    return (*names, *(tag for tag, holds in applies.items() if holds))

"""Puts plants of given sizes into a host, and works out the truth of the program."""

from dataclasses import dataclass
from pathlib import Path
from string import Template

from . import hosts, source
from .plants.plant import Needs, Plant
from .truth import Planted, Truth

LIBRARY_FOLDER = "site-packages"
NEARLY_FULL = 0.9  # From this share of its ceiling on, it is fair to say that a buffer has levelled off.


@dataclass(frozen=True)
class Part:
    """A plant, scaled to take about `size` bytes by the last of the planned `steps`."""

    plant: Plant
    steps: int
    size: float
    first_step: int = 0

    @property
    def schedule(self) -> range:
        """The steps in which its body runs."""
        interval = 1
        if self.plant.events:
            interval = max(1, (self.steps - self.first_step) // self.plant.events)
        return range(self.first_step + interval // 2, self.steps, interval)

    def setup(self) -> str:
        return self._filled(self.plant.setup)

    def body(self) -> str:
        body = self._filled(self.plant.body)
        start, interval = self.schedule.start, self.schedule.step
        conditions = []
        if self.first_step:
            conditions.append(f"step >= {self.first_step}")
        if interval > 1:
            conditions.append(f"step % {interval} == {start % interval}")
        if not conditions:
            return body
        return source.guarded(" and ".join(conditions), body)

    def after(self, steps_run: int, lines: list[str]) -> Planted:
        plant = self.plant
        events_run = sum(step < steps_run for step in self.schedule)
        progress = events_run / len(self.schedule)
        size = self.size * plant.is_sized
        held = size
        if progress < plant.full_at:
            held = size * progress / min(plant.full_at, 1)
        held += plant.overhead * events_run
        allocated = held
        if plant.preallocated:
            allocated = size * max(plant.full_at, 1)
        return Planted(
            name=plant.name,
            role=plant.role,
            verdicts=[*plant.verdicts],
            kinds=[*plant.kinds],
            side_kinds=[*plant.side_kinds],
            lines=lines,
            first_step=self.first_step,
            bytes=round(held),
            allocated_bytes=round(allocated),
            still_grows=progress < NEARLY_FULL * plant.full_at,
        )

    def _filled(self, text: str) -> str:
        plant = self.plant
        events = len(self.schedule)
        floats = int(self.size / 4 / plant.copies)
        if "spike" not in plant.verdicts:
            floats //= events
        values = {"steps": self.steps, "events": events, "floats": floats, "rows": max(1, floats // 256)}
        if "$capacity" in text:
            values["capacity"] = int(self.steps * plant.full_at)
        return source.signed(Template(source.block(text)).substitute(values), plant.name)


@dataclass(frozen=True)
class Program:
    files: dict[str, str]
    truth: Truth

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self.truth.write(folder)


def build(
    parts: list[Part],
    host: hosts.Host,
    *,
    noise_bytes: int,
    pause: float,
    use_dataset: bool = False,
    cut_at: int | None = None,
    torn_bytes: int = 0,
    tags: tuple[str, ...] = (),
) -> Program:
    steps = parts[0].steps
    slots = _slots(parts, use_dataset or host.batches_in_graph, cut_at)
    values = {"steps": steps, "noise_bytes": noise_bytes, "pause": pause, "noise_seed": int(parts[0].size)}
    marked = {name: source.render(template, slots, values, host.keras_import) for name, template in host.files.items()}
    files = {name: source.without_marks(text) for name, text in marked.items()}
    if libraries := [source.block(part.plant.library) for part in parts if part.plant.library]:
        files[f"{LIBRARY_FOLDER}/toolkit.py"] = "\n\n".join(libraries) + "\n"

    steps_run = cut_at or steps
    planted = [part.after(steps_run, _lines_of(part.plant, marked)) for part in parts if part.first_step < steps_run]
    return Program(files, Truth(host.name, steps, planted, [*tags], cut_at, torn_bytes))


def _slots(parts: list[Part], use_dataset: bool, cut_at: int | None) -> dict[str, str]:
    data = hosts.ARRAY_BATCHES
    if use_dataset:
        data = hosts.DATASET_BATCHES
    setups = []
    for part in parts:
        if part.plant.needs is Needs.DATASET:
            data = part.setup()
        else:
            setups.append(part.setup())
    bodies = [part.body() for part in parts if part.plant.body]
    if cut_at:
        bodies.append(source.guarded(f"step == {cut_at - 1}", "signal.raise_signal(signal.SIGKILL)"))
    return {"data": data, "noise": hosts.NOISE, "setup": "\n\n".join(setups), "body": "\n".join(bodies)}


def _lines_of(plant: Plant, marked: dict[str, str]) -> list[str]:
    return [
        f"{Path(name).name}:{number}"
        for name, text in marked.items()
        for number in source.marked_lines(text, plant.name)
    ]

"""What was planted in a program. All of it follows from the plants, and none from leaklab."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .plants.plant import Role

FILE = "truth.json"


@dataclass(frozen=True)
class Planted:
    """One plant, as it stands when the run ends."""

    name: str
    role: Role
    verdicts: list[str]
    kinds: list[str]
    side_kinds: list[str]
    lines: list[str]
    first_step: int
    bytes: int  # The most that it has held.
    allocated_bytes: int  # The same, with pages that are not yet written.
    still_grows: bool


@dataclass(frozen=True)
class Truth:
    """A fault that had not begun when the run was cut is not among the `planted`."""

    host: str
    steps: int
    planted: list[Planted]
    tags: list[str]  # What `--only` selects it by.
    cut_at: int | None = None  # The number of steps after which the program is killed.
    torn_bytes: int = 0  # What is then taken off the end of its recording, as when the machine is lost.

    @property
    def faults(self) -> list[Planted]:
        return [planted for planted in self.planted if planted.role is Role.FAULT]

    @property
    def verdicts(self) -> set[str]:
        """The verdicts that are right."""
        if self.faults:
            return set.intersection(*(set(fault.verdicts) for fault in self.faults))
        if self.still_grows:
            return {"bounded"}
        return {"steady", "bounded"}

    @property
    def still_grows(self) -> bool:
        return any(planted.still_grows for planted in self.planted if planted.role is not Role.DECOY)

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def read(cls, folder: Path) -> "Truth":
        fields = json.loads((folder / FILE).read_text())
        fields["planted"] = [Planted(**each | {"role": Role(each["role"])}) for each in fields["planted"]]
        return cls(**fields)

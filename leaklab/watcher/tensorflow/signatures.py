"""The signature of a graph trace as flat, plain data, and how two signatures differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Dict

from leaklab.recording.records import Change

if TYPE_CHECKING:
    from typing import Literal

# These keep the record of a trace small, whatever the function was given.
MOST_LEAVES = 64
MOST_ITEMS = 16  # Of one list or tuple.
_LONGEST_VALUE = 24  # Characters.


@dataclass(frozen=True)
class Leaf:
    """One tensor, Python value or object in a signature, or the size of a list, tuple or dict of them."""

    kind: Literal["tensor", "value", "object", "structure"]
    text: str
    shape: tuple[int | None, ...] | None = None
    dtype: str | None = None  # For a value, the name of its Python type.
    identity: int | None = None  # Tells apart values and objects whose text is the same.


Signature = Dict[str, Leaf]  # By a name such as `batch["image"]`.


def of_function_type(function_type: Any) -> Signature:
    """Flatten the type under which TensorFlow has cached a trace."""
    return dict(islice(_leaves_of_parameters(function_type), MOST_LEAVES))


def described(signature: Signature) -> dict[str, str]:
    """Return the signature as it is recorded."""
    return {name: leaf.text for name, leaf in signature.items() if leaf.kind != "structure"}


def changes_from_closest(earlier: list[Signature], signature: Signature) -> list[Change]:
    """Say how a signature differs from the most similar of the earlier ones."""
    differences = [_changes(before, signature) for before in earlier]
    return min(differences, key=len, default=[])


def _changes(before: Signature, after: Signature) -> list[Change]:
    changes = []
    for name, new in after.items():
        old = before.get(name)
        if old is not None and old != new:
            changes.append(_change(name, old, new))
    return changes


def _change(name: str, old: Leaf, new: Leaf) -> Change:
    """Say in what way two unequal leaves differ."""
    if old.kind != new.kind:
        return Change(name, "type", old.text, new.text)
    if new.kind == "value":
        return Change(name, "value", old.text, new.text, type=new.dtype)
    if new.kind != "tensor":
        return Change(name, new.kind, old.text, new.text)
    if old.dtype != new.dtype:
        return Change(name, "dtype", old.text, new.text)
    if old.shape and new.shape and len(old.shape) == len(new.shape):
        axes = [axis for axis, length in enumerate(new.shape) if length != old.shape[axis]]
        return Change(name, "shape", old.text, new.text, axes=axes)
    return Change(name, "rank", old.text, new.text)


def _leaves_of_parameters(function_type: Any) -> Iterator[tuple[str, Leaf]]:
    for name, parameter in function_type.parameters.items():
        yield from _leaves(name, parameter.type_constraint)


def _leaves(name: str, constraint: Any) -> Iterator[tuple[str, Leaf]]:
    """Yield the leaves of one argument's type, each with its name."""
    class_name = type(constraint).__name__
    if class_name in ("List", "Tuple"):
        yield name, Leaf("structure", f"{class_name.lower()} of {len(_items_of(constraint))}")
    elif class_name == "Dict":
        yield name, Leaf("structure", f"dict of {len(constraint.mapping)}")

    parts = _parts_of(constraint)
    if parts is None:
        yield name, _leaf(constraint)
        return
    for suffix, part in parts.items():
        yield from _leaves(name + suffix, part)


def _parts_of(constraint: Any) -> dict[str, Any] | None:
    """Return the parts of a compound type, by what each adds to the name.

    None if the type is not compound.
    """
    class_name = type(constraint).__name__
    if class_name in ("List", "Tuple"):
        items = _items_of(constraint)[:MOST_ITEMS]
        return {f"[{index}]": item for index, item in enumerate(items)}
    if class_name == "Dict":
        entries = constraint.mapping.items()
        return {f'["{key}"]': item for key, item in entries if isinstance(key, (str, int))}
    if class_name == "NamedTuple":
        attributes = zip(constraint.attribute_names, constraint.attributes.components)
        return {f".{name}": item for name, item in attributes}
    if class_name == "PerReplicaSpec":
        return replicas_of(constraint)
    if class_name == "IteratorSpec":
        return elements_of(constraint)
    return None


def replicas_of(spec: Any) -> dict[str, Any]:
    return {f" on replica {index}": item for index, item in enumerate(spec._value_specs)}


def elements_of(iterator: Any) -> dict[str, Any]:
    """Return the types in the elements of an iterator, or of an iterator's type."""
    return {f" element {index}": item for index, item in enumerate(_flat(iterator._element_spec))}


def _items_of(sequence_type: Any) -> Any:
    if type(sequence_type).__name__ == "List":
        return sequence_type.components_tuple.components
    return sequence_type.components


def _flat(structure: Any) -> Iterator[Any]:
    if isinstance(structure, dict):
        structure = list(structure.values())
    if not isinstance(structure, (list, tuple)):
        yield structure
        return
    for part in structure:
        yield from _flat(part)


def _leaf(constraint: Any) -> Leaf:
    """Describe a type that has no parts."""
    class_name = type(constraint).__name__
    if class_name == "Literal":
        value = constraint.value
        return Leaf("value", shown(value), dtype=type(value).__name__, identity=hash(constraint))
    if class_name == "Weakref":
        return Leaf("object", type(constraint._ref()).__name__, identity=hash(constraint))
    if class_name == "Reference":  # It does not tell what it refers to.
        return Leaf("object", "NoneType", identity=hash(constraint))
    if hasattr(constraint, "shape") and hasattr(constraint, "dtype"):
        return tensor_leaf(constraint)
    return Leaf("object", class_name, identity=hash(constraint))


def shown(value: Any) -> str:
    """Return a number, a truth value or None as text. Anything else may be private data."""
    if type(value) is float:
        value = float(f"{value:.6g}")
    if type(value) in (int, float, bool, type(None)):
        return repr(value)[:_LONGEST_VALUE]
    return "…"


def tensor_leaf(spec: Any) -> Leaf:
    """Describe anything that has a shape and a dtype."""
    dtype = spec.dtype.name
    if spec.shape.rank is None:
        return Leaf("tensor", f"{dtype}[…]", None, dtype)
    shape = spec.shape.as_list()
    return Leaf("tensor", f"{dtype}{shape}", tuple(shape), dtype)

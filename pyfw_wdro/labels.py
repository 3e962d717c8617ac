"""Matches labelled input, such as a pandas Series or a dict, to the labels of a decision or of the scenarios.

Labels travel with shapes. `Problem` hands a `LabelledShape` to losses, constraints and ambiguity sets, and each of them
puts its own input in that order with `in_order`. Input without labels passes through, and is taken by position.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import datetime, time
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Shape, as_numbers, as_vector, filled
from pyfw_wdro.errors import InputError
from pyfw_wdro.spelling import Names, heading_text

Labels = tuple[Hashable, ...]

_BY_POSITION = "An array, as from .to_numpy(), is taken by position."


class NoLabelsError(InputError):
    """Input has labels, but what it refers to has none."""


class NamesDecision(ABC):
    """A loss or a constraint whose own labelled data can name the coordinates of a decision."""

    @abstractmethod
    def decision_labels(self, shape: Shape) -> Labels | None:
        """Those labels, for a decision of `shape`; or None if it was given none."""


class LabelledShape(tuple[int, ...]):
    """A shape that also knows the labels of its entries, in the order of the flattened array.

    Attributes
    ----------
    labels
        One for each entry, or None.
    noun
        What messages call the entries, in the plural.
    aliases
        Further lists of labels for the same entries, such as the edges of a graph with their nodes swapped.
    presumed
        True if the labels come from scenario columns that the loss is not known to pair with these entries.
    """

    labels: Labels | None
    noun: str
    aliases: Sequence[Iterable[Hashable]]
    presumed: bool

    def __new__(
        cls,
        shape: Iterable[int],
        labels: Iterable[Hashable] | None = None,
        noun: str = "coordinates of the decision",
        aliases: Sequence[Iterable[Hashable]] = (),
        presumed: bool = False,
    ) -> Self:
        self = super().__new__(cls, shape)
        self.labels = None if labels is None else tuple(labels)
        self.noun, self.aliases, self.presumed = noun, aliases, presumed
        return self

    @property
    def size(self) -> int:
        return math.prod(self)

    def knows(self, label: Hashable) -> bool:
        """Whether `label` stands for any entry."""
        return bool(self._candidates(label))

    def places(self, what: str, labels: Labels, *, complete: bool = True, keys: bool = False) -> Indices:
        """The entry that each of `labels` stands for. If they must be `complete`, every entry needs one.

        The `keys` of a dict may also be positions where the entries have no labels, as those of `Result.chosen` are.
        """
        if labels == self.labels:
            return np.arange(self.size)
        if keys and (self.labels is None or self.presumed) and not any(map(self.knows, labels)):
            positions = [self._position(label) for label in labels]
            if None not in positions:
                return self._checked(what, labels, np.array(positions, np.int64), complete)
        if labels and self.labels is None:
            raise NoLabelsError(
                f"{what} has labels, such as {labels[0]!r}, but the {self.noun} have none to match them to. "
                f"Label those too, as a pandas frame does. {_BY_POSITION}"
            )
        places = np.array([self._place(what, label) for label in labels], np.int64)
        return self._checked(what, labels, places, complete)

    def places_of_solved(self, what: str, labels: Sequence[Hashable] | None) -> Indices:
        """`places` for the labels of a result. The user did not choose those, so they count only beside others."""
        if not labels or not self.labels or self.presumed:
            return np.arange(self.size)
        return self.places(what, tuple(labels))

    def order(self, what: str, labels: Labels) -> Indices:
        """For each entry, its place among `labels`, which name each of them once."""
        return np.argsort(self.places(what, labels))

    def _checked(self, what: str, labels: Labels, places: Indices, complete: bool) -> Indices:
        counts = np.bincount(places, minlength=self.size)
        if counts.max() > 1:
            first, second = (labels[at] for at in np.flatnonzero(places == counts.argmax())[:2])
            raise InputError(f"{what} has repeated labels: {first!r} and {second!r} mean the same. Keep one.")
        if complete and not counts.all():
            lacking = (self.labels or range(self.size))[int(counts.argmin())]
            raise InputError(
                f"{what} has no entry for {lacking!r}. It needs one for each of the {self.noun}."
            )
        return places

    def _place(self, what: str, label: Hashable) -> int:
        found = self._candidates(label)
        if len(found) > 1:
            raise InputError(
                f"{what} has an entry for {label!r}, but the {self.noun} have repeated labels, and it could mean "
                f"{len(found)} of them. {_BY_POSITION}"
            )
        if not found:
            assert self.labels
            near = self._names.nearest(_text(label))
            hint = f"Did you mean {near!r}?" if near else f"Their labels are such as {self.labels[0]!r}."
            raise InputError(
                f"{what} has an entry for {label!r}, which labels none of the {self.noun}. {hint} {_BY_POSITION}"
            )
        return found[0]

    def _position(self, key: Any) -> int | None:
        index, shape = (key, self) if isinstance(key, tuple) else ((key,), (self.size,))
        if len(index) != len(shape) or not all(
            isinstance(at, Integral) and 0 <= int(at) < size for at, size in zip(index, shape, strict=True)
        ):
            return None
        return int(np.ravel_multi_index(index, shape))

    def _candidates(self, label: Hashable) -> list[int]:
        if label in self._by_label:
            return self._by_label[label]
        if isinstance(label, Real):  # loose spelling would take −1 for 1
            return self._by_text.get(_text(label), [])
        alike = self._names.match(_text(label)).places
        return sorted({place for at in alike for place in self._by_text[self._names[at]]})

    @cached_property
    def _by_label(self) -> dict[Hashable, list[int]]:
        """The entries of each label. An alias counts only where no earlier list has that label."""
        found: dict[Hashable, list[int]] = {}
        for labels in (self.labels or (), *self.aliases):
            own: dict[Hashable, list[int]] = {}
            for place, label in enumerate(labels):
                own.setdefault(label, []).append(place)
            found = found | own | found
        return found

    @cached_property
    def _by_text(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for label, places in self._by_label.items():
            found.setdefault(_text(label), []).extend(places)
        return found

    @cached_property
    def _names(self) -> Names:
        return Names(list(self._by_text))


def decision_labels(piece: object, shape: Shape) -> Labels | None:
    """The labels that a loss or a constraint has for a decision of `shape`, if any."""
    return piece.decision_labels(shape) if isinstance(piece, NamesDecision) else None


def labelled(shape: Shape) -> LabelledShape:
    """`shape`, with no labels unless it has them already."""
    return shape if isinstance(shape, LabelledShape) else LabelledShape(shape)


def is_series(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].Series)


def is_frame(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def is_labelled(given: object) -> bool:
    """Whether `given` is of a kind that can have labels."""
    return isinstance(given, Mapping) or is_series(given) or is_frame(given)


def tables_as_frames(holder: object, *fields: str) -> None:
    """Replace each table from `read_table` in these fields of a frozen dataclass by a frame with the same labels."""
    for name in fields:
        given = getattr(holder, name)
        if hasattr(given, "reading") and (given.names or given.labels):
            import pandas

            vars(holder)[name] = pandas.DataFrame(given.values, given.labels, given.names)


def labels_of(given: Any, axis: int = 0) -> Labels | None:
    """The keys of a dict, or the index of a Series or frame on `axis`. The default index 0, 1, … is no labels."""
    if isinstance(given, Mapping):
        return _plain(given) if axis in (0, -1) else None
    if not is_labelled(given) or axis >= given.ndim:
        return None
    labels = _plain(given.axes[axis].tolist())
    return None if _are_positions(labels) else labels


def entry_labels(given: Any) -> Labels | None:
    """The label of each number in `given`. A cell of a frame has the pair of its row's and its column's.

    The keys 0, 1, … of a dict are positions, and so is a default index.
    """
    if isinstance(given, Mapping) and set(_plain(given)) == set(range(len(given))):
        return None
    if not is_frame(given):
        return labels_of(given)
    if labels_of(given, 0) is None and labels_of(given, 1) is None:
        return None
    return tuple((row, column) for row in given.index for column in given.columns)


def shape_of(given: Any) -> Shape:
    """As `numpy.shape`, but a dict is a vector."""
    return (len(given),) if isinstance(given, Mapping) else np.shape(given)


def first_labels(*found: Labels | None) -> Labels | None:
    """Where several inputs run over the same entries, the first that has labels gives the order."""
    return next(filter(None, found), None)


def places_of(what: str, given: Any, shape: Shape, axis: int = 0, *, sparse: bool = False) -> Indices | None:
    """The entry of `shape` for each place on an `axis` of `given`, or None if it goes by position.

    If the input is `sparse`, a dict may leave entries out.
    """
    target, labels, is_dict = labelled(shape), labels_of(given, axis), isinstance(given, Mapping)
    if labels is None and is_labelled(given):
        # A default index does hold labels where the entries are labelled by the same numbers in another order.
        counted = tuple(range(given.shape[axis]))
        labels = counted if target.labels and set(target.labels) == set(counted) else None
    if labels is None:
        return None
    return target.places(what, labels, complete=not (sparse and is_dict), keys=is_dict)


def values_of(given: Any) -> Any:
    """The entries of a dict, a Series or a frame without their labels, with NaN where one is missing."""
    if isinstance(given, Mapping):
        return list(given.values())
    if np.asarray(given).dtype.kind == "O":
        return given.to_numpy(object, na_value=np.nan)
    return np.asarray(given)


def in_order(what: str, given: Any, shape: Shape, *, sparse: bool = False) -> Any:
    """Labelled numbers as an array of `shape`, in the order of its labels. Any other input is returned as it is.

    If the input is `sparse`, as coefficients and decisions are, the entries that a dict leaves out are 0.
    """
    if is_frame(given):
        cells = entry_labels(given)
        places = None if cells is None else labelled(shape).places(what, cells)
    else:
        places = places_of(what, given, shape, sparse=sparse)
    if places is None:
        return given
    numbers = as_numbers(what, values_of(given))
    if numbers.size != len(places):
        raise InputError(f"{what} needs one number for each of its labels.")
    ordered = np.zeros(math.prod(shape))
    ordered[places] = numbers.reshape(-1)
    return ordered.reshape(shape)


def filled_in_order(what: str, given: Any, shape: Shape, *, sparse: bool = False) -> Array:
    """A flat, finite vector for `shape`, from labelled numbers, an array, or one number for all."""
    ordered = in_order(what, given, shape, sparse=sparse)
    return filled(what, ordered if ordered is given else ordered.reshape(-1), math.prod(shape))


def matrix_in_order(what: str, given: Any, rows: Shape, columns: Shape) -> Any:
    """A frame as an array, with its index in the order of `rows` and its columns in that of `columns`."""
    if not is_frame(given):
        return given
    matrix = as_numbers(what, values_of(given))
    for axis, (shape, part) in enumerate([(rows, "index"), (columns, "header")]):
        if (places := places_of(f"The {part} of {what}", given, shape, axis)) is not None:
            matrix = matrix.take(np.argsort(places), axis)
    return matrix


def as_decision(what: str, given: Any, shape: Shape) -> Array:
    """A checked flat decision from an array, a Series, or a dict such as `Result.chosen`."""
    return as_vector(what, in_order(what, given, shape, sparse=True), tuple(shape))


def _plain(labels: Iterable[Any]) -> Labels:
    """A modelling library's variable is replaced by its name, since its `==` builds a constraint."""
    return tuple(str(label) if hasattr(label, "name") else label for label in labels)


def _are_positions(labels: Labels) -> bool:
    return all(isinstance(label, int) and label == place for place, label in enumerate(labels))


def _text(label: Hashable) -> str:
    """A day reads alike as text, as a date and as a timestamp."""
    if isinstance(label, datetime) and label == label and label.time() == time():  # NaT differs from itself
        return label.date().isoformat()
    return heading_text(label)

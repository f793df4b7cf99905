"""Places the names of a chart's points, clear of each other and of the marks."""

from collections.abc import Sequence
from typing import NamedTuple

_LETTER, _LINE, _GAP = 6.0, 13.0, 9.0


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlap(self, other: "Box") -> float:
        wide = min(self.right, other.right) - max(self.left, other.left)
        return max(0, wide) * max(0, min(self.bottom, other.bottom) - max(self.top, other.top))


class Label(NamedTuple):
    near: float  # the end that faces its point
    y: float
    box: Box


def placed(points: Sequence[tuple[str, float, float]], marks: Sequence[Box], frame: Box) -> list[Label]:
    """Each takes the free place that is nearest to its point; the highest point chooses first."""
    taken: dict[int, Label] = {}
    for number, (name, x, y) in sorted(enumerate(points), key=lambda item: item[1][2]):
        boxes, width = [*marks, *(label.box for label in taken.values())], _LETTER * len(name) + 2
        options = [
            _label(x + side * gap, y + rise, side * width)
            for rise in sorted(range(-90, 91, 3), key=abs)
            for gap in (_GAP, 2.5 * _GAP)
            for side in (1, -1)
        ]
        taken[number] = min(options, key=lambda label: _clash(label.box, boxes, frame))
    return [taken[number] for number in range(len(points))]


def _label(near: float, y: float, reach: float) -> Label:
    return Label(near, y, Box(min(near, near + reach), y - _LINE / 2, max(near, near + reach), y + _LINE / 2))


def _clash(box: Box, others: Sequence[Box], frame: Box) -> int:
    outside = box.overlap(box) - box.overlap(frame)
    return round(10 * outside + sum(map(box.overlap, others)))

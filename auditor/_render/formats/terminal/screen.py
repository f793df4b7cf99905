"""Fits an audit to one screen. What must give way is counted, and `--details` prints it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len
from rich.text import Text

from auditor._render.formats.terminal.heatmap import heatmap_lines
from auditor._render.formats.terminal.layout import command_line, opening, section_lines, step_lines, witness_lines
from auditor._render.formats.terminal.lines import WIDTH, paragraph, warnings
from auditor._render.sections.audit import Account
from auditor._render.sections.facts import in_brief
from auditor._render.sections.methods import MethodLine
from auditor._render.sections.notes import gaps, public_notes
from auditor._util.wording import counted, listed

HEIGHT = 45
_MOST_COLUMNS = 5
_LONGEST_REASON = 6 * WIDTH
# Each part of `_Room`, and how few of it may be left.
_FIRST_TO_GO = (("notes", 0), ("methods", 3))
_LAST_TO_GO = (
    *(("heads", 0), ("steps", 1), ("evidence", 0), ("methods", 1), ("table", 0)),
    *(("whole_reason", 0), ("warnings", 0), ("commands", 0)),
)

Blocks = list[list[Text]]


@dataclass(frozen=True)
class _Room:
    """How many of each part are shown."""

    notes: int
    asked: int  # the sections of the checks that were asked for by name
    methods: int
    steps: int
    warnings: int
    heads: bool = True
    evidence: bool = True
    whole_reason: bool = True
    table: bool = True
    commands: bool = True


@dataclass(frozen=True)
class Screen:
    account: Account
    with_text: bool

    def blocks(self) -> Blocks:
        for room in self._rooms():
            if _height(blocks := self._laid_out(room)) <= HEIGHT:
                break
        return blocks

    def _rooms(self) -> Iterator[_Room]:
        """Ever smaller. The warnings are the last to go, but for the reason and a next step."""
        said = self.account.overview.headline
        counts = len(self._notes), len(self.account.asked_for), len(self._methods)
        whole = _Room(*counts, len(said.next_steps), len(said.warnings))
        for asked in range(whole.asked, 0, -1):
            yield from _shrunk(replace(whole, asked=asked), _FIRST_TO_GO)
        yield from _shrunk(replace(whole, asked=0), (*_FIRST_TO_GO, *_LAST_TO_GO))

    @property
    def _notes(self) -> list[str]:
        results = self.account.results
        return [*(results.info.notes if self.with_text else public_notes(results.info)), *gaps(results)]

    @property
    def _methods(self) -> list[MethodLine]:
        """In the order of their claim to a line."""
        advised, lines = self.account.overview.headline.recommended, self.account.glance.lines
        is_informed = {line.method: self.account.results.definitions.method(line.method).informed for line in lines}
        return sorted(
            lines,
            key=lambda line: (
                not line.required,
                line.method not in (advised.chosen, advised.cheapest),
                line.verdict != "pass",
                is_informed[line.method],
                line.is_control,
            ),
        )

    def _laid_out(self, room: _Room) -> Blocks:
        account, said = self.account, self.account.overview.headline
        cautions = said.warnings[: room.warnings]
        if unseen := len(said.warnings) - len(cautions):
            cautions.append(f"No room for {counted(unseen, 'more warning' if cautions else 'warning')}: see --details.")
        reasons = said.reasons
        if not room.whole_reason and len(whole := " ".join(reasons)) > _LONGEST_REASON:
            reasons = [f"{whole[:_LONGEST_REASON].rpartition(' ')[0]} ... (--details has the rest)"]
        methods = self._methods[: room.methods] if room.table else []
        lines = [line for line in account.glance.lines if line in methods]
        table = account.glance.section(lines, _MOST_COLUMNS) if room.table else None
        steps = said.next_steps[: room.steps]
        if not room.commands:
            steps = [replace(step, sentence="--details gives the command.", command=[]) for step in steps]
        details = account.commands.report("--details") if room.commands else []
        details = [] if any(step.command == details for step in steps) else details
        asked = list(account.asked_for.values())[: room.asked]
        heads = account.heads.paragraphs if account.heads and room.heads else ()
        return [
            opening(said.verdict, said.answer, ()) + warnings(cautions),
            list(map(paragraph, reasons)),
            list(self._evidence()) if room.evidence else [],
            list(section_lines(table)) if table else [],
            *(list(section_lines(each)) for number, each in enumerate(asked) if each not in asked[:number]),
            [paragraph(finding, "Heads: ", "") for finding in heads],
            [*[paragraph(said.passed)] * bool(room.table), *step_lines(steps)],
            [
                *(paragraph(note, "Note: ", "  ", "dim") for note in self._notes[: room.notes]),
                paragraph(
                    f"{in_brief(account.results)} {self._rest(room, methods)}{':' if details else '.'}", style="dim"
                ),
                *([command_line(details, "dim")] if details else []),
            ],
        ]

    def _evidence(self) -> Iterator[Text]:
        if drawn := self.account.drawing:
            yield from heatmap_lines(drawn, self.with_text)
        elif not self.account.results.info.design.standing_doubts(self.account.results.info.policy):
            for witness in self.account.overview.headline.witnesses[:1]:
                yield from witness_lines(witness, self.with_text)
                yield paragraph("To see them all, give `auditor report` the option --witnesses.", "  ", style="dim")

    def _rest(self, room: _Room, methods: Sequence[MethodLine]) -> str:
        account, said = self.account, self.account.overview.headline
        others = [each.name for each in account.checks if each.rows and not any(r.result.required for r in each.rows)]
        others = [name for name in others if name not in account.asked_for]
        others += ["heads"] * bool(account.heads)
        notes = len(account.private_notes if self.with_text else account.overview.notes)
        counts = {
            "more method": len(self._methods) - len(methods),
            "more step": len(said.next_steps) - room.steps,
            "other check": len(others),
            "note": notes - room.notes,
        }
        rest = listed(
            [
                *list(account.asked_for)[room.asked :],
                "intervals",
                *(counted(count, what) for what, count in counts.items() if count),
            ]
        )
        return f"--details adds {rest}"


def _shrunk(room: _Room, parts: Sequence[tuple[str, int]]) -> Iterator[_Room]:
    yield room
    for part, least in parts:
        while getattr(room, part) > least:
            yield (room := replace(room, **{part: getattr(room, part) - 1}))


def _height(blocks: Blocks) -> int:
    """A command with a long path is never broken, so the terminal wraps it."""
    lines = [line for block in blocks for text in block for line in text.plain.split("\n")]
    return sum(max(1, -(-cell_len(line) // WIDTH)) for line in lines) + sum(map(bool, blocks)) - 1

"""Finds every mutant of some C++ files, in the syntax trees that libclang makes of them."""
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index  # type: ignore[import]

# What each operator may become. The second choice for a comparison moves its boundary.
SWAPS = {
    "==": ["!="], "!=": ["=="], "<": [">=", "<="], "<=": [">", "<"], ">": ["<=", ">="], ">=": ["<", ">"],
    "&&": ["||"], "||": ["&&"], "+": ["-"], "-": ["+"], "+=": ["-="], "-=": ["+="],
}
COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
LOOPS = (CursorKind.WHILE_STMT, CursorKind.FOR_STMT, CursorKind.CXX_FOR_RANGE_STMT)
LABELS = (CursorKind.CASE_STMT, CursorKind.DEFAULT_STMT)
JUMPS = (CursorKind.RETURN_STMT, CursorKind.BREAK_STMT, CursorKind.CONTINUE_STMT)
LEFT_OUT = re.compile(r"SLUICE_INVARIANT\b|(static |inline )*constexpr\b|static_assert\b|using\b")


@dataclass(frozen=True, order=True)
class Mutant:
    file: str
    begin: int  # the expression or statement, as offsets in the file
    end: int
    text: str  # what takes its place; empty for a statement that is dropped
    line: int
    change: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.change}"


def read_source(path: Path) -> str:
    """One character for each byte, since clang counts bytes."""
    return path.read_text(encoding="latin-1")


def span(node: Cursor) -> tuple[int, int]:
    return node.extent.start.offset, node.extent.end.offset


def brief(code: str) -> str:
    words = " ".join(code.split())
    return f"`{words}`" if len(words) <= 90 else f"`{words[:87]}...`"


class Source:
    """The mutants of one file."""

    def __init__(self, root: Path, file: str) -> None:
        self.file = file
        self.code = read_source(root / file)

    def mutant(self, node: Cursor, text: str, at: int, change: str) -> Mutant:
        return Mutant(self.file, *span(node), text, self.code.count("\n", 0, at) + 1, change)

    def text(self, node: Cursor) -> str:
        return self.code[slice(*span(node))]

    def operator(self, node: Cursor) -> tuple[int, str] | None:
        """The place and spelling of a binary operator, be it built in, overloaded or in a template."""
        begin, end = span(node)
        parts = [span(child) for child in node.get_children() if child.kind.is_expression()]
        if parts == [(begin, end)]:
            return self.operator(next(child for child in node.get_children() if child.kind.is_expression()))
        left = [to for start, to in parts if start == begin and to < end]
        right = [start for start, to in parts if start > begin and to == end]
        between = self.code[left[0]:right[0]] if left and right else ""
        spelling = between.strip()
        return (left[0] + between.index(spelling), spelling) if spelling in SWAPS else None

    def swapped(self, node: Cursor) -> Iterator[Mutant]:
        begin, end = span(node)
        code = self.text(node)
        if operator := self.operator(node):
            at, old = operator
            left, right = self.code[begin:at], self.code[at + len(old):end]
            for new in SWAPS[old]:
                change = f"{old} becomes {new} in {brief(left[-40:] + old + right[:40])}"
                yield self.mutant(node, f"({left}) {new} ({right})", at, change)
        elif node.kind == CursorKind.CALL_EXPR and re.match(r"std::m(in|ax)(<[\w:]+>)?\(", code):
            old, new = ("min", "max") if code.startswith("std::min") else ("max", "min")
            if code.endswith(")") and node.spelling in (old, ""):
                change = f"{old} becomes {new} in {brief(code)}"
                yield self.mutant(node, code.replace(old, new, 1), begin, change)

    def condition(self, node: Cursor, children: Sequence[Cursor]) -> Cursor | None:
        if node.kind == CursorKind.CONDITIONAL_OPERATOR:
            return children[0]
        if node.kind not in (CursorKind.IF_STMT, CursorKind.WHILE_STMT, CursorKind.FOR_STMT):
            return None
        before, after = (";", ";") if node.kind == CursorKind.FOR_STMT else ("(;", ")")
        for child in children:
            begin, end = span(child)
            if (child.kind.is_expression() and self.code[:begin].rstrip()[-1] in before
                    and self.code[end:].lstrip()[0] in after):
                return child
        return None

    def negated(self, condition: Cursor) -> Iterator[Mutant]:
        operator = self.operator(condition)
        if not operator or operator[1] not in COMPARISONS:  # which is flipped already
            code = self.text(condition)
            yield self.mutant(condition, f"!({code})", span(condition)[0], f"{brief(code)} is negated")

    def statements(self, node: Cursor, children: Sequence[Cursor]) -> Sequence[Cursor]:
        if node.kind == CursorKind.COMPOUND_STMT:
            return children
        if node.kind == CursorKind.IF_STMT:
            return [each for each in children if self.code[:span(each)[0]].rstrip().endswith((")", "else"))]
        if node.kind in LOOPS + LABELS or self.text(node).startswith("[["):
            return children[-1:]
        return []

    def walk(self, node: Cursor, in_branch: bool = False) -> Iterator[Mutant]:
        """`in_branch` says that an `if` guards the node, so that there is a way on past a jump."""
        code = self.text(node)
        if not code or LEFT_OUT.match(code) or node.spelling == "check_invariants":
            return
        children = list(node.get_children())
        if node.kind == CursorKind.FIELD_DECL:  # its type may hold constant expressions
            children = [child for child in children if span(child)[0] > node.location.offset]
        if node.kind.is_expression():
            yield from self.swapped(node)
        if condition := self.condition(node, children):
            if code.startswith("if constexpr"):
                children = [child for child in children if span(child) != span(condition)]
            else:
                yield from self.negated(condition)
        in_branch = node.kind == CursorKind.IF_STMT or (in_branch and node.kind.is_statement())
        for statement in self.statements(node, children):
            droppable = statement.kind.is_expression() or (in_branch and statement.kind in JUMPS)
            if droppable and (text := self.text(statement)) and not LEFT_OUT.match(text):
                yield self.mutant(statement, "", span(statement)[0], f"{brief(text)} is dropped")
        for child in children:
            yield from self.walk(child, in_branch)


def find_mutants(root: Path, files: Sequence[str]) -> list[Mutant]:
    """A header is read as part of the first file that includes it, or else alone."""
    found: set[Mutant] = set()
    left = set(files)
    for file in sorted(files, key=lambda name: (name.endswith(".hpp"), name)):
        if file not in left:
            continue
        unit = Index.create().parse(root / file, ["-xc++", "-std=c++20", f"-I{root}", f"-I{root}/include"])
        for diagnostic in unit.diagnostics:
            if diagnostic.severity >= Diagnostic.Error:
                raise SystemExit(f"clang cannot read {file}: {diagnostic}")
        included = {file} | {str(each.include).removeprefix(f"{root}/") for each in unit.get_includes()}
        sources = {str(root / name): Source(root, name) for name in included & left}
        left -= included
        for node in unit.cursor.get_children():
            if source := sources.get(str(node.location.file)):
                found.update(source.walk(node))
    return sorted(found)

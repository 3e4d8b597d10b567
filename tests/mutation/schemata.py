"""Builds one copy of the tree that holds all mutants, each behind a switch."""
import hashlib
import pickle
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.mutation.mutants import Mutant, find_mutants, read_source

HERE = Path(__file__).resolve().parent


def instrument(file: str, code: str, mutants: Mapping[int, Mutant]) -> str:
    """Only one mutant is on at a time, so a mutant's own text needs no switches within it."""
    # Outermost first: a statement comes before the expression of the same extent.
    waiting = sorted(((number, mutant) for number, mutant in mutants.items() if mutant.file == file),
                     key=lambda each: (each[1].begin, -each[1].end, each[1].text), reverse=True)

    def rewrite(begin: int, end: int) -> str:
        result = ""
        while waiting and waiting[-1][1].begin < end:
            number, mutant = waiting.pop()
            result += code[begin:mutant.begin]
            original = rewrite(mutant.begin, mutant.end)
            if mutant.text.startswith("!"):  # a condition, which need not be a bool
                result += f"(SLUICE_MUTANT({number}) != static_cast<bool>({original}))"
            elif mutant.text:
                # The compiler then names the mutant in an error.
                line = code.count("\n", 0, mutant.begin) + 1
                changed = f'\n#line 1 "mutant-{number}"\n({mutant.text})\n#line {line} "{file}"\n'
                result += f"(SLUICE_MUTANT({number}) ? {changed} : ({original}))"
            else:
                result += f"if (SLUICE_MUTANT({number})) {{}} else {original}"
            begin = mutant.end
        return result + code[begin:end]

    return f'#include "{HERE}/switch.hpp"\n#line 1 "{file}"\n{rewrite(0, len(code))}'


class Schemata:
    """The copy is in `folder`, and a later run builds only what has changed."""

    def __init__(self, root: Path, layers: Sequence[str], folder: Path) -> None:
        self.root = root
        self.copy = folder / "source"
        self.build_folder = folder / "build"
        listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=root)
        self.files = [file for file in listed.decode().splitlines() if (root / file).is_file()]
        self.mutated = [file for file in self.files
                        if file.startswith(tuple(layers)) and file.endswith((".cpp", ".hpp"))
                        and not file.endswith("/invariants.cpp")]
        inputs = [*(root / file for file in sorted(self.mutated)), HERE / "mutants.py"]
        self.cache = folder / f"mutants-{hashlib.sha256(b''.join(map(Path.read_bytes, inputs))).hexdigest()}"
        self.mutants: dict[int, Mutant] = (pickle.loads(self.cache.read_bytes()) if self.cache.exists()
                                           else dict(enumerate(find_mutants(root, self.mutated))))

    def write_copy(self) -> None:
        for file in self.files:
            code = read_source(self.root / file)
            content = (instrument(file, code, self.mutants).encode("latin-1") if file in self.mutated
                       else (self.root / file).read_bytes())
            target = self.copy / file
            if not target.exists() or target.read_bytes() != content:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
        self.cache.write_bytes(pickle.dumps(self.mutants))

    def build(self, targets: Sequence[str], jobs: int) -> None:
        """Forgets the mutants that do not compile."""
        while True:
            self.write_copy()
            if not (self.build_folder / "build.ninja").exists():
                subprocess.run(["cmake", "-S", self.copy, "-B", self.build_folder, "-G", "Ninja",
                                "--log-level=WARNING", "-DCMAKE_BUILD_TYPE=Mutants", "-DBUILD_TESTING=ON",
                                "-DCMAKE_CXX_FLAGS_MUTANTS=-O1 -w"], check=True)
            ninja = subprocess.run(["ninja", "-C", self.build_folder, f"-j{jobs}", "-k0", *targets],
                                   stdout=subprocess.PIPE, text=True)
            if ninja.returncode == 0:
                return
            broken = set(re.findall(r"^mutant-(\d+):[\d:]+ error", ninja.stdout, re.MULTILINE))
            if not broken:
                raise SystemExit(f"{ninja.stdout}\nthe instrumented copy does not build")
            for number in broken:
                print(f"does not compile: {self.mutants.pop(int(number))}")

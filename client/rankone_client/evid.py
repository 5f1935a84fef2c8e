"""UAI evidence files: a count and that many pairs of indices, perhaps after a count of samples."""

from collections.abc import Sequence
from pathlib import Path

from rankone.answers import Variables
from rankone.errors import InvalidInput
from rankone.files import check_decoded, open_text


def read_evid(path: Path, variables: Variables) -> list[dict[str, str]]:
    """The evidence of each sample, by name. Indices follow the model's order."""
    with open_text(path) as file:
        lines = [_integers(line, number) for number, line in enumerate(file, 1) if line.strip()]
        return [_by_name(pairs, variables) for pairs in _samples(lines)]


def _integers(line: str, number: int) -> list[int]:
    words = check_decoded(line, number).split()
    for word in words:
        if not word.isdecimal() or len(word) > 9:
            raise InvalidInput(f"line {number}: {word[:20]!r} is not a count or an index")
    return [int(word) for word in words]


def _samples(lines: Sequence[list[int]]) -> list[list[int]]:
    numbers = [number for line in lines for number in line]
    if not numbers:
        raise InvalidInput("the file is empty: write 0 for no evidence")
    samples = _counted_samples(numbers)
    # "2 0 1 3 1" reads both ways, and is two samples only if each has a line to itself.
    is_laid_out = samples and [line[1:] for line in lines] == [[], *samples]
    if len(numbers) == 1 + 2 * numbers[0] and not is_laid_out:
        return [numbers[1:]]
    if not samples:
        raise InvalidInput(
            f"{numbers[0]} is followed by {len(numbers) - 1} numbers, which make neither"
            f" {numbers[0]} pairs of variable and state nor {numbers[0]} samples"
        )
    return samples


def _counted_samples(numbers: list[int]) -> list[list[int]] | None:
    samples = []
    start = 1
    while start < len(numbers):
        end = start + 1 + 2 * numbers[start]
        samples.append(numbers[start + 1 : end])
        start = end
    return samples if start == len(numbers) and len(samples) == numbers[0] else None


def _by_name(pairs: list[int], variables: Variables) -> dict[str, str]:
    names = list(variables)
    evidence: dict[str, str] = {}
    for variable, state in zip(pairs[::2], pairs[1::2], strict=True):
        if variable >= len(names):
            raise InvalidInput(f"there is no variable {variable}: the last is {len(names) - 1}")
        states = variables[names[variable]]
        if state >= len(states):
            raise InvalidInput(
                f"variable {variable} has no state {state}: its last is {len(states) - 1}"
            )
        if evidence.setdefault(names[variable], states[state]) != states[state]:
            raise InvalidInput(f"variable {variable} is observed in two states")
    return evidence

"""The space that structure search explores: a chain of relational atoms, and unary literals on its variables."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from srlc.compiler.joins.query import Term
from srlc.compiler.rlr.formulas import Conjunction, Feature, Literal, variable
from srlc.compiler.rlr.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Chain:
    """Relational atoms in one canonical spelling. `Space` makes each chain once, so they compare by identity."""

    atoms: tuple[Literal, ...] = ()
    types: Mapping[str, str] = field(default_factory=dict)  # of its variables, but for the target's
    symmetries: tuple[Mapping[str, Term], ...] = ()  # the other namings that give the same atoms


@dataclass(frozen=True)
class Candidate:
    chain: Chain
    unary: frozenset[Literal] = frozenset()

    @classmethod
    def of(cls, chain: Chain, unary: Collection[Literal]) -> Candidate:
        """One candidate for all the spellings of a formula."""
        spellings = [frozenset(unary), *(frozenset(lit.rename(names) for lit in unary) for names in chain.symmetries)]
        return cls(
            chain, min(spellings, key=lambda s: sorted(map(Literal.text, s))) if chain.symmetries else spellings[0]
        )

    def feature(self, aggregator: str = "sum") -> Feature:
        """Without variables of its own a formula has one grounding, and needs no aggregator.

        A `mean` is the share of the chain's groundings that pass. Where that is all or none, `log` counts them.
        """
        unary = sorted(self.unary, key=Literal.text) if len(self.unary) > 1 else self.unary
        if aggregator == "mean":
            if not self.chain.types.keys().isdisjoint(Conjunction(tuple(unary)).variables):
                return Feature(Conjunction(tuple(unary)), "mean", Conjunction(self.chain.atoms))
            aggregator = "log"
        return Feature(Conjunction((*self.chain.atoms, *unary)), aggregator if self.chain.types else "sum")

    def sub_formulas(self) -> Iterator[Candidate]:
        """The same relational atoms, with a smaller, non-empty set of the unary ones."""
        for size in range(1, len(self.unary)):
            yield from (Candidate.of(self.chain, part) for part in itertools.combinations(self.unary, size))


class Space:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.root = Chain()
        self._chains: set[tuple[Literal, ...]] = set()
        self._unary: dict[tuple[str, str], list[Literal]] = {}

    def longer_chains(self, chain: Chain) -> Iterator[Chain]:
        """The chains, not made before, with one more atom. It continues from a variable that the chain brought in."""
        own = self.vocabulary.own
        known = {**own, **chain.types}
        for template in self.vocabulary.relational:
            choices = [
                [*(name for name in known if known[name] == kind), f"new {place}"]
                for place, kind in enumerate(template.types)
            ]
            for names in itertools.product(*choices):
                if len(set(names)) < len(names) or (chain.types if chain.atoms else own).keys().isdisjoint(names):
                    continue
                atom = template.on(*names)
                if atom in chain.atoms or (atom.key in self.vocabulary.identities and not own.keys() >= set(names)):
                    continue
                longer = self._canonical(
                    (*chain.atoms, atom), {**known, **dict(zip(names, template.types, strict=True))}
                )
                if longer.atoms not in self._chains:
                    self._chains.add(longer.atoms)
                    yield longer

    def _canonical(self, atoms: tuple[Literal, ...], types: Mapping[str, str]) -> Chain:
        """Name the variables in order of appearance, for each order of the atoms, and keep the least spelling."""
        own, spellings = self.vocabulary.own, []
        kinds = set(types.values())
        for order in itertools.permutations(atoms):
            names: dict[str, str] = {}
            for name in Conjunction(order).variables:
                if name not in own:
                    names[name] = _fresh(_stem(types[name], kinds), {*own, *names.values()})
            spelled = tuple(atom.rename({old: variable(new) for old, new in names.items()}) for atom in order)
            # Atoms on the target's first variable lead, which reads best.
            rank = [([name not in atom.variables for name in own], atom.text()) for atom in spelled]
            spellings.append((rank, spelled, names))
        least, spelled, names = min(spellings, key=lambda spelling: spelling[0])
        others = [other for rank, _, other in spellings if rank == least and other is not names]
        symmetries = tuple({names[old]: variable(new) for old, new in other.items()} for other in others)
        return Chain(spelled, {new: types[old] for old, new in names.items()}, symmetries)

    def refinements(self, chain: Chain) -> list[Candidate]:
        """The chain with one unary literal: on a variable of its own or, for the empty chain, of the target's."""
        variables = chain.types if chain.atoms else self.vocabulary.own
        found = (Candidate.of(chain, [lit]) for name, kind in variables.items() for lit in self._literals(name, kind))
        return list(dict.fromkeys(found))

    def _literals(self, name: str, kind: str) -> list[Literal]:
        if (name, kind) not in self._unary:
            barred = self.vocabulary.label if name in self.vocabulary.own else None
            usable = (t for t in self.vocabulary.unary if t.types == (kind,) and t.literal.key != barred)
            self._unary[name, kind] = [template.on(name) for template in usable]
        return self._unary[name, kind]


def _stem(kind: str, kinds: Collection[str]) -> str:
    """A type's initial, or its whole name if another type has that initial too."""
    return kind.lower() if any(other != kind and other[0] == kind[0] for other in kinds) else kind[0].lower()


def _fresh(letter: str, taken: Collection[str]) -> str:
    return next(
        name for number in itertools.count(1) if (name := f"{letter}{number if number > 1 else ''}") not in taken
    )


def conjunctions(useful: Sequence[Candidate], useless: Collection[Candidate]) -> list[Candidate]:
    """Each useful formula with the literal of another useful one, unless it or a sub-formula is useless.

    The other formula has one unary literal, and the same chain or none.
    """
    singles = [candidate for candidate in useful if len(candidate.unary) == 1]
    found: dict[Candidate, None] = {}
    for first, second in itertools.product(useful, singles):
        if second.chain is first.chain or not second.chain.atoms:
            (literal,) = second.unary
            for spelling in (literal, *map(literal.rename, second.chain.symmetries)):
                if not any(_same_attribute(spelling, other) for other in first.unary):
                    found[Candidate.of(first.chain, first.unary | {spelling})] = None
    return [
        candidate
        for candidate in found
        if candidate not in useful and not any(part in useless for part in (candidate, *candidate.sub_formulas()))
    ]


def _same_attribute(first: Literal, second: Literal) -> bool:
    """They repeat or contradict each other."""
    return (first.key, first.terms, first.comparison) == (second.key, second.terms, second.comparison)

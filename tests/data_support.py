"""Short ways to load tables in a test."""

import pytest
from support import Recorder

import srlc
from srlc.compiler.facts.discovery import find_tables
from srlc.compiler.facts.loading import load_facts
from srlc.compiler.facts.schema import Predicate, Role
from srlc.compiler.monitor import Resources
from srlc.grammar.declarations import find_declarations
from srlc.grammar.source import Source


def load(data, predicates, declarations="", real=False):
    """`predicates` as in "Likes/2 Action/1". Returns `{"LIKES": [(*arguments, value), ...]}`, and the warnings."""
    recorder = Recorder()
    wanted = [Predicate.untyped(text.partition("/")[0], int(text[-1]), real) for text in predicates.split()]
    declared = find_declarations(Source("model", declarations).whole)
    assert not declared.errors
    facts = load_facts(wanted, find_tables(data, wanted, recorder, declared.data), Resources(1, recorder))
    tables = {
        key if role is Role.OBSERVED else f"{key}_{role}": list(
            zip(*map(facts.constants.decode, table.arguments), table.values.tolist(), strict=True)
        )
        for (key, role), table in facts.tables.items()
    }
    return tables, recorder.text


def refusal(work, *arguments, **options):
    """The text of the error."""
    with pytest.raises(srlc.InputError) as caught:
        work(*arguments, **options)
    return str(caught.value)


def write_bytes(folder, files):
    """Text is written with its line endings as they are."""
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder

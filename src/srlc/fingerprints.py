"""How a fitted model notices its own training labels: it keeps hashes of a sample of them."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.facts.store import Constants, Table
from srlc.grammar.diagnostics import error

Words = NDArray[np.uint64]

_SAMPLE_SIZE = 16
_VALUE_BITS = np.uint64(8)
_CORRECTED = 1 / 8  # the share of labels that may differ, in what is still the same data
_MARK = re.compile(r"Fitted on (\w+): ((?:[0-9a-f]{12})+)\b")
_LINE = re.compile(rf"^# {_MARK.pattern}[^\S\n]*$\n?", re.MULTILINE)


def fingerprint(predicate: str, labels: Table, constants: Constants) -> str:
    """A comment line. The smallest hashes are a fair sample; half are of high values, however rare those are."""
    words, is_high = _hashes(labels, constants), labels.values > labels.values.mean()
    high, low = (np.sort(words[side]) for side in (is_high, ~is_high))
    high = high[: max(_SAMPLE_SIZE // 2, _SAMPLE_SIZE - len(low))]
    sample = np.append(high, low[: _SAMPLE_SIZE - len(high)])
    return f"# Fitted on {predicate}: {''.join(f'{word:012x}' for word in sample.tolist())}\n"


def fingerprints_in(text: str) -> str:
    """As comment lines, whether `text` has them so or in a config's option."""
    return "".join(f"# {match[0]}\n" for match in _MARK.finditer(text))


def as_option(fingerprints: str) -> str:
    """For a config, since JSON has no comments."""
    return "; ".join(match[0] for match in _MARK.finditer(fingerprints))


def replace_fingerprints(text: str, fingerprints: str, blocks: Sequence[str] = ()) -> str:
    """`text`, then `blocks`, then these lines in place of those for the same predicates."""
    replaced = {predicate_key(name) for name, _ in _MARK.findall(fingerprints)}
    kept = "".join(line[0].rstrip() + "\n" for line in _LINE.finditer(text) if predicate_key(line[1]) not in replaced)
    return "\n\n".join([without_fingerprints(text).rstrip(), *blocks, kept + fingerprints])


def without_fingerprints(text: str) -> str:
    return _LINE.sub("", text)


def was_fitted_on(model_text: str, predicate: str, labels: Table, constants: Constants) -> bool:
    """Whether `labels` has some of the sample's atoms, with their values. Other data may reuse the IDs alone."""
    marks = [digits for name, digits in _MARK.findall(model_text) if predicate_key(name) == predicate_key(predicate)]
    sample = np.array([int(word, 16) for word in re.findall(".{12}", "".join(marks))], np.uint64)
    if not len(sample):
        return False
    words = _hashes(labels, constants)
    shared = words[np.isin(words >> _VALUE_BITS, sample >> _VALUE_BITS)]
    return bool(len(shared) and np.isin(shared, sample).mean() >= 1 - _CORRECTED)


def refuse_training_labels(model_text: str, predicate: str, labels: Table, constants: Constants) -> None:
    if was_fitted_on(model_text, predicate, labels, constants):
        hint = (
            "some have the same IDs and values as its training labels; score it on others, "
            "cross-validate with `--folds 5`, or ask for `--training-score`"
        )
        raise error(f"this model was fitted on these labels of `{predicate}`, which would flatter it", hint=hint)


def _hashes(labels: Table, constants: Constants) -> Words:
    """40 bits from a row's texts, then 8 from its value. Fitted files hold these, so the function must never change."""
    listed = np.unique(labels.arguments[labels.arguments < 0])
    digests = np.zeros(len(constants.texts) + 1, np.int64)
    digests[listed] = [2**32 + zlib.crc32(text.encode()) for text in constants.decode(listed)]
    atoms = np.zeros(len(labels), np.uint64)
    for codes in labels.arguments:
        atoms = _mixed(atoms, np.where(codes < 0, digests[np.minimum(codes, 0)], codes))
    values = _mixed(atoms, np.rint(labels.values * 1e6))
    return atoms >> np.uint64(24) << _VALUE_BITS | values >> np.uint64(64) - _VALUE_BITS


def _mixed(words: Words, numbers: np.ndarray) -> Words:
    """A step of SplitMix64."""
    words = words + numbers.astype(np.int64).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(multiplier)
    return words

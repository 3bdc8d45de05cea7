"""The reference PSL's options, and what each means here."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from srlc.grammar.diagnostics import did_you_mean, error

if TYPE_CHECKING:
    from srlc.compiler.psl.evaluators import Evaluator
    from srlc.grammar.config_parser import Entry

FITTED_OPTION = "srlc.fitted"  # `learn` writes it into a config, which then infers without learning again
GROUND_RULES_OPTION = "runtime.inference.output.groundrules"

_INFERENCE_METHODS = tuple(
    f"{name}Inference" for name in ("ADMM", "MPE", "SGD", "SGDStreaming", "DualBCD", "DistributedDualBCD")
)
_SEARCHES = (
    "GridSearch RandomGridSearch GuidedRandomGridSearch ContinuousRandomGridSearch Hyperband GaussianProcessPrior "
    "InitialWeightGridSearch InitialWeightRandomGridSearch InitialWeightHyperband RankSearch InitialWeightRankSearch"
)
# The reference's learners, of this and earlier versions, by the one of ours that is closest.
_CLOSEST_LEARNERS = {
    "direct": f"SquaredError BinaryCrossEntropy {_SEARCHES}",
    "mle": "StructuredPerceptron Energy MaxLikelihoodMPE LazyMaxLikelihoodMPE VotedPerceptron HardEM PairedDualLearner",
    "mple": "MaxPseudoLikelihood MaxPiecewisePseudoLikelihood",
    "margin": "MaxMargin L1MaxMargin",
}


@dataclass(frozen=True)
class Options:
    """What a phase's options change about its answer."""

    forced_open: tuple[str, ...] = ()  # keys of predicates that are open without targets
    skip_unlisted: bool = False  # drop a grounding that needs an unlisted open atom, rather than fail
    relax: bool = False  # make hard rules soft
    relax_multiplier: float = 100.0
    relax_squared: bool = True
    normalize: bool = True
    output: str | None = None  # the folder for results
    learner: str | None = None
    reference_learner: str | None = None  # what the config asked for, if that is not one of ours
    loss: str | None = None  # for learning
    model_output: str | None = None  # the file for the rules that a config learns before inferring
    evaluators: tuple[Evaluator, ...] = ()
    default_evaluators: tuple[Evaluator, ...] = ()  # with the phase's options, for what `evaluations` do not name
    ground_rules_output: str | None = None  # the file for the ground rules

    def relaxed_weight(self, largest: float) -> float:
        """The reference sets this after it has scaled the largest weight to 1; here weights keep their units."""
        unit = largest if self.normalize and largest > 0 else 1.0
        return unit * max(1.0, self.relax_multiplier * largest / unit)


def flag(options: Mapping[str, Entry], name: str, default: bool) -> bool:
    if name not in options:
        return default
    text = options[name].text(f"`{name}`").lower()
    if text not in ("true", "false"):
        raise error(f"`{name}` must be true or false", options[name].span)
    return text == "true"


def number(options: Mapping[str, Entry], name: str, default: float) -> float:
    if name not in options:
        return default
    try:
        value = float(options[name].text(f"`{name}`"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise error(f"`{name}` must be a number, 0 or more", options[name].span)
    return value


def _learning(options: Mapping[str, Entry]) -> dict[str, Any]:
    path, method = options.get("runtime.learn.output.model.path"), options.get("runtime.learn.method")
    found = {"model_output": path.path("the path of the learned model") if path else None}
    if method:
        name = method.text("`runtime.learn.method`").rpartition(".")[2]
        closest = {known: ours for ours, theirs in _CLOSEST_LEARNERS.items() for known in (ours, *theirs.split())}
        if name not in closest:
            hint = did_you_mean(name, closest) or f"choose from {', '.join(_CLOSEST_LEARNERS)}"
            raise error(f"unknown learner `{name}`", method.span, hint)
        found["learner"] = closest[name]
        found["reference_learner"] = None if name in _CLOSEST_LEARNERS else name
        found["loss"] = "log" if name == "BinaryCrossEntropy" else None
    return found


def _always_relaxes(options: Mapping[str, Entry]) -> bool:
    """One solver stands for all of the reference's, of which the SGD ones cannot keep a rule hard."""
    if (method := options.get("runtime.inference.method")) is None:
        return False
    name = method.text("`runtime.inference.method`").rpartition(".")[2]
    if name not in _INFERENCE_METHODS:
        hint = did_you_mean(name, _INFERENCE_METHODS) or "remove the option"
        raise error(f"unknown inference method `{name}`", method.span, hint)
    return name.startswith("SGD")


def read_options(options: Mapping[str, Entry], forced_open: tuple[str, ...]) -> Options:
    flag(options, "runtime.inference", True)  # the verb decides, but a misspelt value is still a fault
    writes = flag(options, "runtime.inference.output.results", True)
    output = options.get("runtime.inference.output.results.dir") if writes else None
    listing = options.get(f"{GROUND_RULES_OPTION}.path") if flag(options, GROUND_RULES_OPTION, False) else None
    return Options(
        forced_open=forced_open,
        skip_unlisted=not flag(options, "pam.throw", True),
        relax=_always_relaxes(options) | flag(options, "inference.relax", False),
        relax_multiplier=number(options, "inference.relax.multiplier", Options.relax_multiplier),
        relax_squared=flag(options, "inference.relax.squared", True),
        normalize=flag(options, "inference.normalize", True),
        output=output.path("the results folder") if output else None,
        ground_rules_output=listing.path("the path of the ground rules") if listing else None,
        **_learning(options),
    )

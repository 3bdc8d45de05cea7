"""Every option of the reference PSL 2.4, by what becomes of it here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from srlc.compiler.psl.options import FITTED_OPTION, GROUND_RULES_OPTION, flag
from srlc.grammar.config_parser import Entry
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, raise_errors, warning


def _names(table: str) -> frozenset[str]:
    """Each line is a prefix, a colon, and the endings that it takes."""
    lines = (line.partition(":") for line in table.strip().splitlines())
    return frozenset(f"{prefix.strip()}.{ending}" for prefix, _, endings in lines for ending in endings.split())


HONOURED = {FITTED_OPTION} | _names("""
    aucevaluator: representative threshold
    categoricalevaluator: categoryindexes representative
    continuousevaluator: representative
    discreteevaluator: representative threshold
    eval: closetruth includeobs
    inference: normalize relax relax.multiplier relax.squared
    pam: throw
    runtime: db.intids inference inference.clearrules inference.method learn learn.method learn.output.model.path
    runtime: inference.output.results inference.output.results.dir
    runtime: inference.output.groundrules inference.output.groundrules.path
""")
_PLATFORM = _names("""
    atomstore: overallocation storeallatoms
    categoricalevaluator: defaultpredicate
    executablereasoner: cleanupinput cleanupoutput executablepath
    git: commit.id.abbrev dirty
    grounding: collective collective.batchsize collective.candidate.count
    grounding: collective.candidate.search.budget collective.candidate.search.type
    memorytermstore: initialsize
    memoryvariabletermstore: defaultsize shuffle
    modelpredicate: batchsize
    parallel: numthreads
    postgres: host password port user
    predicate: deep.python.module deep.python.port deep.sharedmemory.path
    project: version
    rdbmsdatabase: fetchsize
    runtime: db.h2.inmemory db.h2.path db.pg.name db.sqlite.inmemory db.sqlite.path db.type
    runtime: help inference.commit log.level output.atoms.all version
    runtimestats: collect period
    streamingtermstore: pagelocation pagesize randomizepageaccess shufflepage warnunsupportedrules
""")
_SOLVERS = _names("""
    admmreasoner: computeperiod epsilonabs epsilonrel maxiterations primaldualbreak stepsize
    duallcqp: computeperiod firstorderbreak firstorderthreshold maxiterations primaldualbreak primaldualthreshold
    duallcqp: regularizationparameter
    inference: initialvalue
    random: seed
    reasoner: evaluate objectivebreak objectivetolerance runfulliterations
    reasoner: variablemovementbreak variablemovementnorm variablemovementtolerance
    sgd: adambeta1 adambeta2 coordinatestep extension firstorderbreak firstordernorm firstorderthreshold
    sgd: inversescaleexp learningrate learningschedule maxiterations
""")
_LEARNERS = _names("""
    continuousrandomgridsearch: maxlocations
    gpp: earlyStopping explore maxconfigs maxiterations randomConfigsOnly useProvidedWeight
    gppker: reldep scale space
    gradientdescent: clipweightgradient extension l2regularization maxgradientmagnitude maxgradientnorm movementbreak
    gradientdescent: movementtolerance negativeentropyregularization negativelogregularization normbreak normtolerance
    gradientdescent: numsteps objectivebreak objectivetolerance runfulliterations savevalidationweights
    gradientdescent: scalestepsize stepsize stoppinggradientnorm
    gridsearch: weights
    guidedrandomgridsearch: explorelocations seedlocations
    hyperband: basebracketsize numbrackets survival
    minimizer: finalparametermovementconvergencetolerance initiallinearpenalty initialsquaredpenalty
    minimizer: numinternaliterations objectivedifferencetolerance proxruleweight squaredpenaltyincreaserate
    pairedduallearner: admmsteps warmuprounds
    randomgridsearch: maxlocations
    runtime: validation
    search: dirichlet dirichletalpha
    weightlearning: inference randomweights
""")
_WITHOUT_EFFECT = (
    (_PLATFORM, "for the JVM and its database"),
    (_SOLVERS, "for the reference's solvers; srlc solves to `--tolerance`"),
    (_LEARNERS, "for the reference's learners; srlc has its own"),
)
KNOWN = HONOURED | _PLATFORM | _SOLVERS | _LEARNERS | {"inference.skip"}


def review_options(*option_maps: Mapping[str, Entry]) -> list[Diagnostic]:
    """Raise for unknown options. Returns one note on all that have no effect, and warnings."""
    found = [diagnostic for options in option_maps for diagnostic in _faults(options)]
    raise_errors(found)
    given = dict.fromkeys(name for options in option_maps for name in options)
    switches = [options for options in option_maps if flag(options, GROUND_RULES_OPTION, False)]
    if switches and f"{GROUND_RULES_OPTION}.path" not in given:
        hint = f"name their file in `{GROUND_RULES_OPTION}.path`, or print them with `srlc compile --show ground`"
        found.append(warning("the ground rules are not written", switches[0][GROUND_RULES_OPTION].key, hint))
    groups = (([f"`{name}`" for name in given if name in names], why) for names, why in _WITHOUT_EFFECT)
    if parts := [f"{', '.join(names)} ({why})" for names, why in groups if names]:
        found.append(Diagnostic(f"these options have no effect: {'; '.join(parts)}", severity="note"))
    return found


def _faults(options: Mapping[str, Entry]) -> Iterator[Diagnostic]:
    for name, entry in options.items():
        if name not in KNOWN:
            flat = "write nested options as one name with dots" if isinstance(entry.value, dict) else None
            hint = flat or did_you_mean(name, sorted(KNOWN)) or "PSL 2.4 does not have it either, so remove it"
            yield Diagnostic(f"unknown option `{name}`", entry.key, hint)
        elif name == "inference.skip" and flag(options, name, False):
            yield Diagnostic(f"`{name}` is not supported", entry.key, "to ground without solving, run `srlc compile`")

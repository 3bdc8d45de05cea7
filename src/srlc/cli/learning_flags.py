"""Flags that `learn` and `eval` pass on to the model's language."""

import click

from srlc.cli.flags import switch, together

learning_flags = together(
    click.option("--method", metavar="direct|mle|mple|margin", help="PSL: the weight learner. [default: direct]"),
    click.option("--loss", metavar="squared|absolute|log", help="PSL: what `direct` minimises. [default: squared]"),
    click.option(
        "--penalty", metavar="l1|l2|both", help="RLR: the penalty, cross-validated. [default: l2; l1 with --structure]"
    ),
    click.option("--l1", type=float, metavar="X", help="RLR: fix the strength of the L1 penalty."),
    click.option("--l2", type=float, metavar="X", help="RLR: fix the strength of the L2 penalty."),
    click.option("--hidden-penalty", metavar="l1|l2|both", help="RLR: the penalty on hidden features. [default: l2]"),
    click.option("--hidden-strength", type=float, metavar="X", help="RLR: fix that penalty's strength."),
    click.option(
        "--negatives",
        type=float,
        metavar="R",
        help="RLR: sample R negatives for each positive. [default: all; 20 with --structure]",
    ),
    switch("--structure", "RLR: search for formulas too."),
    click.option("--max-chain", type=int, metavar="K", help="Search: relations in a formula. [default: 2]"),
    click.option("--max-unary", type=int, metavar="N", help="Search: unary atoms in a formula. [default: 3]"),
    click.option(
        "--aggregator", metavar="sum|log|sqrt|mean|exists", help="Search: how new formulas count. [default: log]"
    ),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Search: then keep the best model so far."),
    switch("--trace", "Search: say why each formula stayed or went."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Seed of all random choices. [default: 0]"),
)

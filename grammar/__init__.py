"""Model text to syntax trees: grammars, parsers, and diagnostics that point into the text."""

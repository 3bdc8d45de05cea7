"""RLR: checking formulas, counting them, and proposing new ones."""

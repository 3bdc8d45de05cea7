"""Ground arrays to values and weights. Nothing here knows of rules, names or databases."""

"""Penalised logistic and softmax regression over counts, with hidden features. It sees arrays only."""

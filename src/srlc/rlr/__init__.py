"""Relational logistic regression behind the common interface."""

"""Syntax trees and facts to ground arrays: checks, the fact store, join plans and grounding."""

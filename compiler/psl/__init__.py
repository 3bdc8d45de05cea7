"""PSL: configs, checked rules, and grounding them into hinge potentials."""

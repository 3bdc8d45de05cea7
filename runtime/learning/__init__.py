"""Weight learning on a ground field. Each learner is a module with `learn(problem) -> Fit`."""

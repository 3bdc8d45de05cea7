"""Statistical relational learning: PSL and RLR over one fact database."""

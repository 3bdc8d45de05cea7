"""The join planner of both languages: queries, their plans, and running them on DuckDB."""

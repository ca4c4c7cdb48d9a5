"""The only SQL: models, aliases and jobs, on SQLite or PostgreSQL by one code path."""

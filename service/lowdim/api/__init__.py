"""The only FastAPI: thin routes, their schemas, problems and access."""

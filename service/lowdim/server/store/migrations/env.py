"""Alembic's entry point. It runs inside the transaction that `Database` has opened and locked."""

from alembic import context

from lowdim.server.store.revisions import VERSIONS

connection = context.config.attributes["connection"]
context.configure(connection=connection, transactional_ddl=True, version_table=VERSIONS.name)
context.run_migrations()

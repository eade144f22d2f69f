"""The script that Alembic runs to apply migrations, on the connection that `Database` hands it."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()

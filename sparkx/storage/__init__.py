"""Postgres, migrations, blobs, secrets and the job queue."""

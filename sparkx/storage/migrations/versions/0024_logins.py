"""Single sign-on, logins that have ended, and the limits that an admin put on a key."""

from alembic import op

revision = "0024"
down_revision = "0023"

SCHEMA = """
-- A login is known by its user and its moment. The one that changed the password outlives the change.
ALTER TABLE users ADD kept_login timestamptz;
CREATE TABLE ended_logins (
    user_id integer REFERENCES users ON DELETE CASCADE,
    logged_in_at timestamptz,
    PRIMARY KEY (user_id, logged_in_at)
);

ALTER TABLE api_keys ADD set_by_admin text[] NOT NULL DEFAULT '{}';

CREATE TABLE sso_provider (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    issuer text NOT NULL,
    client_id text NOT NULL,
    encrypted_secret text,
    label text NOT NULL,
    scopes text NOT NULL,
    name_claim text NOT NULL,
    groups_claim text NOT NULL,
    new_users text NOT NULL,
    other_groups text NOT NULL
);

-- Without a user, it is someone who has tried to log in and waits for an admin.
CREATE TABLE sso_identities (
    issuer text,
    subject text,
    user_id integer REFERENCES users ON DELETE CASCADE,
    claimed_name text NOT NULL DEFAULT '',
    seen_at timestamptz,
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)
);

CREATE TABLE sso_groups (
    claimed text,
    group_id integer REFERENCES groups ON DELETE CASCADE,
    PRIMARY KEY (claimed, group_id)
);
ALTER TABLE group_members ADD from_provider boolean NOT NULL DEFAULT false;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)

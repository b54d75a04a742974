"""Finding the flow that a question replies to, for a program that sends the history and no conversation's id."""

from collections.abc import Sequence
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.agents.history import Exchange
from sparkx.core.text import storable
from sparkx.storage.database import Database

_MOST_COMPARED = 200


async def conversation_for(
    db: Database, principal: Principal, flow: str, kbs: Sequence[str], history: Sequence[Exchange]
) -> UUID | None:
    """That of a run which asked what `history` ends with.

    One key may serve many people, so all that the run was told must be in `history`. It then holds nobody else's words.
    """
    if not history:
        return None
    waiting = await db.rows(
        """
        SELECT r.conversation_id, f.begun, m.text AS asked, ARRAY(
            SELECT text FROM messages WHERE conversation_id = r.conversation_id AND kind = 'question' ORDER BY position
        ) AS told
        FROM runs r JOIN flow_runs f ON f.run_id = r.id JOIN messages m ON m.id = r.message_id
        WHERE r.user_id = %s AND r.status = 'needs_input' AND lower(r.agent) = lower(%s)
          AND EXISTS (SELECT FROM tool_calls WHERE run_id = r.id AND status = 'asking')
        ORDER BY r.updated_at DESC LIMIT %s
        """,
        [principal.id, storable(flow), _MOST_COMPARED],
    )
    for run in waiting:
        before, count = run["begun"]["history"], len(run["told"])
        # A run that was begun by another door was brought no history, not even an empty one.
        if before is None or run["begun"]["kbs"] != list(kbs):
            continue
        if (
            [*map(_plain, run["told"])] == [_plain(each.question) for each in history[-count:]]
            and [Exchange(*each) for each in before] == list(history[-count - len(before) : -count])
            # Earlier lines may have been streamed with other markers.
            and run["asked"].strip().rpartition("\n")[2] in history[-1].answer
        ):
            return UUID(str(run["conversation_id"]))
    return None


def _plain(text: str) -> str:
    return " ".join(storable(text).split())

"""/doc allow."""

from sparkx.access import grants
from sparkx.access.grants import Level
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName, DocumentName, GroupNames, UserNames, ask_for_holders, named_document
from sparkx.commands.doc import commands
from sparkx.commands.events import Form, Result
from sparkx.core.errors import Conflict
from sparkx.core.text import Text, joined


@commands.verb(
    "allow", Text("Add people to those who may see a restricted document", "为受限文档添加可查看的人"), role="member"
)
async def allow(
    call: Call, kb: BaseName, name: DocumentName, *, user: UserNames = (), group: GroupNames = ()
) -> Result | Form:
    document = await named_document(call, kb, name, Level.OWNER)
    if not document.restricted:
        raise Conflict(
            Text(
                f"“{name}” is not restricted, so every reader of “{document.kb}” sees it. /kb share adds readers.",
                f"“{name}”并未受限，“{document.kb}”的所有读者都能看到。可用 /kb share 添加读者。",
            )
        )
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["allow"], {"kb": document.kb, "name": name})
    readers = await grants.find_holders(call.db, user, group)
    async with call.db.transaction() as tx:
        for reader in readers:
            await grants.grant(tx, document.resource, reader, Level.READER)
    names = joined((reader.name for reader in readers), ", ", "、")
    return Result(
        Text(
            f"“{name}” is now open to {names.en} too, provided that they can read “{document.kb}”.",
            f"“{name}”现在也对 {names.zh} 开放，前提是对方可以读取“{document.kb}”。",
        ),
        {"kb": document.kb, "document": name, "users": list(user), "groups": list(group)},
        tone="success",
    )

import gc

from sparkx.models.store import ModelRecord


async def test_a_deleted_models_client_is_closed_once_no_router_holds_it(open_models, chat_server):
    models, chat_server.api_key = open_models(), None
    for kind in ("chat", "vision"):
        await models.store.add(ModelRecord(kind, kind, chat_server.base_url, chat_server.model, 1))
    vision = (await models.chats.get(kind="vision")).llm.candidates[0].client
    chat = await models.chats.get()
    client = chat.llm.candidates[0].client
    await models.store.delete("chat")
    assert await models.chats.get() is None
    chat_server.reply("Hello")
    assert (await chat.llm.ainvoke("Hi")).content == "Hello"
    del chat
    gc.collect()
    await models.chats.get()
    assert (client.api.is_closed(), vision.api.is_closed()) == (True, False)

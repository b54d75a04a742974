"""Knowledge that stays in another service, and is searched there: Dify, Notion, Feishu, a langchain-postgres table."""

"""A LangChain retriever that searches a SparkX server. It needs nothing else of this package."""

from typing import Any

import httpx
from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import SecretStr

__all__ = ["SparkXRetriever"]


class SparkXRetriever(BaseRetriever):
    """Each document is a passage, with `kb`, `document`, `page` and `score` as its metadata.

    Without `kbs`, every knowledge base that the key may read is searched. A refusal raises `httpx.HTTPStatusError`.
    """

    url: str
    api_key: SecretStr
    kbs: list[str] | None = None
    top_k: int = 4
    timeout: float = 60

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        return _documents(httpx.post(**self._request(query)))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun
    ) -> list[Document]:
        async with httpx.AsyncClient() as client:
            return _documents(await client.post(**self._request(query)))

    def _request(self, query: str) -> dict[str, Any]:
        return {
            "url": f"{self.url.rstrip('/')}/api/v1/search",
            "headers": {"Authorization": f"Bearer {self.api_key.get_secret_value()}"},
            "json": {"query": query, "kbs": self.kbs, "top_k": self.top_k},
            "timeout": self.timeout,
        }


def _documents(reply: httpx.Response) -> list[Document]:
    if not reply.is_success:
        message = f"{reply.url} answered {reply.status_code}: {reply.text[:500]}"
        raise httpx.HTTPStatusError(message, request=reply.request, response=reply)
    return [Document(result.pop("text"), metadata=result) for result in reply.json()["results"]]

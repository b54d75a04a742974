# It reads HF_ENDPOINT once, and must not first be imported by a test that has set that.
import huggingface_hub.constants  # noqa: F401

pytest_plugins = [
    "tests.support.skips",
    "tests.support.postgres",
    "tests.support.embedder",
    "tests.support.vector_server",
    "tests.support.chat_server",
    "tests.support.fault_server",
    "tests.support.router",
    "tests.support.llama",
    "tests.support.neo4j",
    "tests.support.product",
    "tests.support.server",
    "tests.support.outside",
    "tests.support.packaging",
    "tests.support.browser",
    "tests.support.mcp_servers",
]

pytest_plugins = [
    "tests.support.skips",
    "tests.support.postgres",
    "tests.support.embedder",
    "tests.support.vector_server",
    "tests.support.chat_server",
    "tests.support.fault_server",
    "tests.support.router",
    "tests.support.llama",
    "tests.support.product",
    "tests.support.server",
    "tests.support.browser",
    "tests.support.mcp_servers",
]

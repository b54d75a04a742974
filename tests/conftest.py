pytest_plugins = [
    "tests.support.skips",
    "tests.support.postgres",
    "tests.support.embedder",
    "tests.support.chat_server",
    "tests.support.llama",
    "tests.support.product",
    "tests.support.server",
    "tests.support.browser",
]

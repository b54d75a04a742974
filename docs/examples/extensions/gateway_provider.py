"""A preset for /model add: a company's gateway, which knows only the newer name for the cap on a reply."""

from sparkx.extend import Provider

provider = Provider("gateway", "https://llm.example.com/v1", output_cap_field="max_completion_tokens")

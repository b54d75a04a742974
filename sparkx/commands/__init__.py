"""Every administrative action, defined once for the chat, the shell and the API."""

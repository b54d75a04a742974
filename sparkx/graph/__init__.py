"""The graph of entities and facts that a chat model extracts. Links, which need no model, are in `knowledge`."""

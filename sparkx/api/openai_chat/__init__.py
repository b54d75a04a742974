"""OpenAI's chat protocol, in which a model is an agent."""

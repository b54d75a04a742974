"""Chat models behind OpenAI-compatible servers. Importing the modules here is slow."""

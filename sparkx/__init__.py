"""SparkX answers a team's questions from its own documents, with sources that can be checked."""

__version__ = "0.1.0"

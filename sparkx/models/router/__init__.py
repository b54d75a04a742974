"""A chat model that stands for several, and hides their failures. Only `chunks` is quick to import."""

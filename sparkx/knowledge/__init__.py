"""Knowledge bases, documents, and their keyword and vector indexes."""

"""What a question is for: an agent's tree of intents, the classifier, and what a turn does with its guess."""

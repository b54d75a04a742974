"""The tool loop: what is offered to the model, and how its calls are approved, made once and bounded."""

"""Programs that run around and inside the sandbox. They import nothing from SparkX."""

"""A private PostgreSQL in the data folder, shared by every SparkX process that uses that folder."""

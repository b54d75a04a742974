"""Read-only SQL over spreadsheets."""

"""Settings, errors, bilingual text and the value types that every layer shares."""

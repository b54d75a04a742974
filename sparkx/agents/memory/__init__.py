"""What an agent remembers: a window of turns (L1), an index of older topics (L2), and long-term facts (L3)."""

"""Questions about documents as a whole: summaries, comparisons and the catalogue. `answering` is the way in."""

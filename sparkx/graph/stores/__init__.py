"""Where the graph is walked. A store gives ids alone, and `graph.reading` turns them into text under the scope."""

"""A benchmark's table, what follows from it, and its charts."""

"""The parts of the reader of long tables."""

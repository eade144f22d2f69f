"""The command line. It parses flags, wires up the application layer, and prints the results."""

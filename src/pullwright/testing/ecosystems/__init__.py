"""One module for each ecosystem: how its projects are found, set up and run, and how their results are read."""

"""The command line: a module for each command, which parses and leaves the work to the library."""

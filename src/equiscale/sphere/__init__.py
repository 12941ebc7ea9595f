"""The only code that knows the sphere. docs/conventions.md has the axes and terms."""

"""STDAN (An et al., arXiv 2410.11506). docs/stdan.md maps the method to these modules."""

"""Measures tickets-mcp beside its peers. The method is in docs/internals/benchmarks.md."""

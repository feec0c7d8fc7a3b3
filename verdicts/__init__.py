"""Measures how often vramprof's answer is right. See docs/findings.md."""

"""The four mitigations that *Benchmark Leakage Trap* proposes."""

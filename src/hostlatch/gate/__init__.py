"""Decides who gets in. `policy.py` owns every access decision."""

from hostlatch.gate.gate import Gate

__all__ = ["Gate"]

"""Keeps a gate's policy current: loads the secret, notices `revoke`, and ends what has lapsed."""

from hostlatch.activation.gate import Gate

__all__ = ["Gate"]

"""Where the signing secret and the user's keys are kept."""

from hostlatch.credentials.memory import MemoryCredentials
from hostlatch.credentials.provider import CredentialProvider

__all__ = ["CredentialProvider", "MemoryCredentials"]

from hostlatch.asgi.tenancy import LoginEndedError

__all__ = ["LoginEndedError"]

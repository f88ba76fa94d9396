"""Lists the models of an OpenAI-compatible provider."""

from importlib import import_module

from hostlatch.host.registry import Registry
from hostlatch.host.services.credentials import Credentials
from hostlatch.threads import in_thread


def register(registry: Registry, credentials: Credentials) -> None:
    async def discover(base_url: str, api_key_ref: str | None = None) -> list[str]:
        # urllib would slow start-up, and loading it on the loop would stall other calls.
        await in_thread(import_module, f"{__name__}.listing")
        from hostlatch.host.services.models.listing import list_models

        return await list_models(base_url, credentials, api_key_ref)

    registry.add_remote("llm/discoverModels", discover, camel_case=True)

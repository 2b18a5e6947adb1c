"""The workspace file, `semio.yaml`."""

from typing import Self

from pydantic import Field, model_validator

from semio_runtime.model.base import Json, Model
from semio_runtime.model.policy import Policy


class Secret(Model):
    """Where a credential is kept: an environment variable, a Prefect block, or (for a sandbox) the file itself."""

    env: str | None = None
    block: str | None = None
    value: str | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.env, self.block, self.value)) != 1:
            raise ValueError("give exactly one of `env`, `block` and `value`")
        return self


class Connection(Model):
    """One account at a vendor."""

    connector: str
    base_url: str | None = None
    token: Secret | None = None
    username: Secret | None = None
    password: Secret | None = None
    client_id: Secret | None = None
    client_secret: Secret | None = None
    refresh_token: Secret | None = None
    token_url: str | None = None
    account: str | None = None
    """The vendor's id of the account, where the vendor needs it or cannot be asked for it."""
    environment: str | None = None
    concurrency: int | None = Field(None, ge=1)
    rate: float | None = Field(None, gt=0)
    """Calls a second, in place of the connector's own pace."""
    timeout_s: float = Field(30, gt=0)
    options: dict[str, Json] = {}


class Settings(Model):
    id: str | None = Field(None, coerce_numbers_to_str=True)
    """Stamps and vendor keys derive from it, so a workspace that writes must have one and must keep it."""
    connections: dict[str, Connection] = {}
    policy: Policy = Policy()
    store: Secret | None = None
    """A PostgreSQL URL. Without one the store is SQLite, in `.semio/`."""

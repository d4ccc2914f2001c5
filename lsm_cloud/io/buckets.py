"""How an input's bucket is reached, where that is not as the store's is."""

import re
from typing import Any, Literal, Self
from urllib.parse import urlencode

from pydantic import Field, ValidationInfo, field_validator, model_validator

from lsm_cloud.settings import Section


class S3Access(Section):
    """An input's own server and credentials. With no credentials named, requests are unsigned."""

    endpoint: str | None = None
    """The server's URL. The default is that of the `profile`, or else Amazon's."""
    region: str | None = None
    """The bucket's region, which Amazon finds by itself."""
    profile: str | None = None
    """The AWS profile that has the credentials."""
    env_prefix: str | None = Field(default=None, pattern=r"^[A-Za-z]\w*$")
    """With `GEO`, the credentials are in `GEO_ACCESS_KEY_ID` and `GEO_SECRET_ACCESS_KEY`."""
    requester_pays: bool = False
    """Agree to be charged for the reads, as some public buckets ask."""

    @field_validator("endpoint")
    @classmethod
    def _is_a_bare_url(cls, endpoint: str | None) -> str | None:
        if endpoint is not None and not re.fullmatch(r"https?://[^@?\s]+", endpoint):
            raise ValueError("give a URL such as https://s3.example.org, with no password in it.")
        return endpoint

    @model_validator(mode="after")
    def _has_one_identity(self) -> Self:
        if self.profile and self.env_prefix:
            raise ValueError("give either `profile` or `env_prefix`.")
        if self.requester_pays and not (self.profile or self.env_prefix):
            raise ValueError("`requester_pays` needs credentials: give `profile` or `env_prefix`.")
        return self


class InBucket(Section):
    """An input, whose `path` or catalogue may lead to another S3 server than the store's."""

    s3: Literal["anonymous", "environment"] | S3Access | None = Field(default=None, exclude=True)
    """How its `s3://` addresses are reached. The default is `environment`, as the store is; for
    the assets of a catalogue it is `anonymous`, at Amazon with no credentials."""

    @field_validator("s3", mode="wrap")
    @classmethod
    def _take_a_word(cls, given: Any, _: Any) -> Any:
        if given is None or given == "environment":
            return given
        if isinstance(given, str) and given != "anonymous":
            raise ValueError("give `anonymous`, `environment`, or keys such as `endpoint`.")
        return S3Access.model_validate({} if given == "anonymous" else given)

    @field_validator("path", check_fields=False)
    @classmethod
    def _carry_the_access(cls, path: Any, info: ValidationInfo) -> Any:
        access = info.data.get("s3")
        if isinstance(path, str):
            return _with_access(path, access)
        return [
            file.model_copy(update={"path": _with_access(file.path, file.s3 or access)})
            for file in path
        ]

    def asset_location(self, href: str) -> str:
        """The location of an asset that the input's catalogue names."""
        return _with_access(href, self.s3 or S3Access())


def _with_access(location: str, access: S3Access | str | None) -> str:
    """An S3 URL with its `access` before the bucket's name, where a user's name would stand.

    So it goes wherever the location does, to workers and side files, and is left out wherever a
    password would be. It names credentials, and holds none.
    """
    bare = re.fullmatch(r"s3a?://([^/@]*(/.*)?)", location)
    if not bare or not isinstance(access, S3Access):
        return location
    return f"s3://{urlencode({'own': 1, **access.model_dump(exclude_defaults=True)})}@{bare[1]}"

"""Addresses hold passwords: before the host, in the path or in the query. So none is ever shown."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, quote, urlsplit

from dronesift.common.errors import DronesiftError

VARIABLE = re.compile(r"\$\{(\w+)\}")
PLAIN_WORD = re.compile(r"(?!.*(?:pass|pwd|token|key))[\w.-]{1,20}", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    name: str  # for a camera that is not given one

    @classmethod
    def parse(cls, text: str, schemes: tuple[str, ...], what: str) -> "Address":
        """`${NAME}` is taken from the environment. `what` says where the text is from."""
        host_at = text.rfind("@")

        def value_of(variable: re.Match[str]) -> str:
            if (value := os.environ.get(variable[1])) is None:
                raise DronesiftError(
                    f"{what}: {variable[1]} is not set. Set it in the environment."
                )
            return quote(value, safe="") if variable.start() < host_at else value

        url = VARIABLE.sub(value_of, text)
        try:
            parts = urlsplit(url)
            sound = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:  # whose message may quote the password
            sound = False
        if not sound or "@" in parts.path + parts.query + parts.fragment:
            raise DronesiftError(
                f"{what}: not an address like {schemes[0]}://USER:PASSWORD@HOST:PORT/PATH. Give a "
                "password with odd characters as ${NAME}, from the environment."
            ) from None
        last = text.partition("?")[0].partition("://")[2].rpartition("@")[2].partition("/")[2]
        last = last.rstrip("/").rpartition("/")[2]
        return cls(
            url, f"{parts.hostname}-{last}" if PLAIN_WORD.fullmatch(last) else str(parts.hostname)
        )

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

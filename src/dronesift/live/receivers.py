"""Where messages go. Each `send` returns once the other side has it, and raises OSError if not."""

import http.client
import json
import sys
from base64 import b64encode
from contextlib import suppress
from typing import Any, Protocol
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from dronesift.common.errors import DronesiftError
from dronesift.live.addresses import Address

TIMEOUT_S = 10.0

Message = dict[str, Any]


class Receiver(Protocol):
    name: str

    def send(self, message: Message) -> None: ...

    def close(self) -> None: ...


class StandardOutput:
    name = "output"

    def send(self, message: Message) -> None:
        line = json.dumps({key: value for key, value in message.items() if key != "jpeg"})
        # Unbuffered, so that a reader that has stopped cannot hold up the exit.
        with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as output:
            output.write(line.encode() + b"\n")

    def close(self) -> None:
        pass


class Webhook:
    """It follows no redirect, which would turn the POST into a GET and lose the message."""

    name = "webhook"

    def __init__(self, address: Address) -> None:
        self._parts = address.parts

    def send(self, message: Message) -> None:
        parts, headers = self._parts, {"Content-Type": "application/json"}
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        kind = (
            http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        )
        connection = kind(str(parts.hostname), parts.port, timeout=TIMEOUT_S)
        try:
            target = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
            connection.request("POST", target, json.dumps(message), headers)
            status = connection.getresponse().status
        except (
            http.client.HTTPException,
            UnicodeError,
        ) as error:  # whose text may have the address
            raise OSError(0, type(error).__name__) from None
        finally:
            connection.close()
        if not 200 <= status < 300:
            raise OSError(0, f"it answered {status}")

    def close(self) -> None:
        pass


class Mqtt:
    name = "mqtt"

    def __init__(self, address: Address) -> None:
        parts = address.parts
        self._topic = unquote(parts.path).strip("/") or "dronesift"
        if set(self._topic) & set("#+\0"):
            raise DronesiftError("--mqtt: a topic cannot have # or + in it. Give a plain path.")
        self._available, self._why = f"{self._topic}/available", "it is not connected"
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if is_secure := parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._available, "offline", qos=1, retain=True)
        client.on_connect, client.on_connect_fail = self._connected, self._failed
        client.reconnect_delay_set(1, 10)
        client.connect_async(str(parts.hostname), parts.port or (8883 if is_secure else 1883), 15)
        client.loop_start()

    def _connected(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        self._why = f"it said: {reason}" if reason.is_failure else "it is not connected"
        if not reason.is_failure:
            client.publish(self._available, "online", qos=1, retain=True)

    def _failed(self, *_: Any) -> None:
        """Paho calls this while it handles the error, and does not pass that on."""
        self._why = getattr(sys.exception(), "strerror", None) or self._why

    def send(self, message: Message) -> None:
        self._publish(f"{self._topic}/events", json.dumps(message), TIMEOUT_S)

    def close(self) -> None:
        with suppress(OSError):  # then the broker says it, from the will
            self._publish(self._available, "offline", 1, retain=True)
            self._client.disconnect()

    def _publish(self, topic: str, payload: str, wait_s: float, retain: bool = False) -> None:
        if not self._client.is_connected():
            raise OSError(0, self._why)
        receipt = self._client.publish(topic, payload, qos=1, retain=retain)
        with suppress(RuntimeError, ValueError):
            receipt.wait_for_publish(wait_s)
            if receipt.is_published():
                return
        raise OSError(0, "it did not answer")

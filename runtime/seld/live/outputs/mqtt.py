"""Events over MQTT, with availability and Home Assistant's discovery."""

import json
import logging
import socket
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from seld.errors import SettingsError
from seld.live.outputs.background import Output
from seld.live.update import Update
from seld.outputs.events import Record
from seld.outputs.text import slug

_log = logging.getLogger(__name__)
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_QUEUED_MESSAGES = 10_000  # while the broker is away
_LONGEST_RETRY_SECONDS = 10
_CLOSING_SECONDS = 3


def _parse(address: str) -> tuple[SplitResult, str, int, str]:
    """The URL, its host and port, and the topic prefix. Errors never repeat it, since it may hold a password."""
    try:
        url = urlsplit(address if "://" in address else f"mqtt://{address}")
        port = url.port or _PORTS[url.scheme]
        prefix = unquote(url.path).strip("/") or f"seld/{slug(socket.gethostname())}"
        if url.scheme in _PORTS and url.hostname and not (set(address) & set("#?") or set(prefix) & set("+#\0")):
            return url, url.hostname, port, prefix
    except (ValueError, KeyError):
        pass
    raise SettingsError("--mqtt must look like mqtt[s]://[USER@]HOST[:PORT][/TOPIC], with no + or # in the topic")


class Mqtt(Output):
    name = "MQTT"

    def __init__(self, address: str, password: str | None, authority: str | None, classes: Sequence[str]) -> None:
        url, host, port, self._prefix = _parse(address)
        # The index keeps two names apart that have the same slug.
        self._keys = {label: f"{index}_{slug(label)}".rstrip("_") for index, label in enumerate(classes)}
        self._sounding: Counter[str] = Counter()
        self._healthy = False
        self._complaint = ""
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if url.username:
            client.username_pw_set(unquote(url.username), password or (url.password and unquote(url.password)))
        if url.scheme == "mqtts":
            try:
                client.tls_set(authority)
            except OSError as error:
                raise SettingsError(f"{authority}: not a usable certificate file ({error})") from None
        elif authority:
            raise SettingsError("--mqtt-ca needs an address that starts with mqtts://")
        client.will_set(f"{self._prefix}/availability", "offline", 1, retain=True)
        client.max_queued_messages_set(_QUEUED_MESSAGES)
        client.reconnect_delay_set(1, _LONGEST_RETRY_SECONDS)
        client.on_connect = self._connected
        client.on_connect_fail = lambda *_: self._complain(
            f"cannot reach {host}:{port}, or its certificate is not trusted"
        )
        client.connect_async(host, port, keepalive=15)
        client.loop_start()

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            _log.info("MQTT: %s", complaint)

    def _connected(self, client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._complain(f"refused: {reason}" if reason.is_failure else "connected")
        if reason.is_failure:
            return
        node = slug(self._prefix)
        for label, key in self._keys.items():
            entity = {
                "name": label,
                "unique_id": f"{node}_{key}",
                "device_class": "sound",
                "state_topic": f"{self._prefix}/class/{key}",
                "json_attributes_topic": f"{self._prefix}/class/{key}",
                "value_template": "{{ value_json.state }}",
                "availability_topic": f"{self._prefix}/availability",
                "device": {"identifiers": [node], "name": self._prefix, "model": "seld-edge"},
            }
            client.publish(f"homeassistant/binary_sensor/{node}/{key}/config", json.dumps(entity), retain=True)
            self._publish_state({"class": label})
        self._publish_availability()

    # States are sent again on connecting, so they are never queued: an old one would arrive after the new.
    def _publish_state(self, record: Record) -> None:
        label = str(record["class"])
        state = {"state": "ON" if self._sounding[label] > 0 else "OFF", **record}
        self._client.publish(f"{self._prefix}/class/{self._keys[label]}", json.dumps(state), retain=True)

    def _publish_availability(self) -> None:
        self._client.publish(f"{self._prefix}/availability", "online" if self._healthy else "offline", retain=True)

    def wants(self, update: Update) -> bool:
        return bool(update.started or update.ended) or self._healthy == bool(update.trouble)

    def send(self, update: Update) -> None:
        if self._healthy == bool(update.trouble):
            self._healthy = not update.trouble
            self._publish_availability()
        results = []
        for record in update.records():
            self._sounding[str(record["class"])] += 1 if record["phase"] == "start" else -1
            results.append(self._client.publish(f"{self._prefix}/event", json.dumps(record), 1).rc)
            self._publish_state(record)
        if MQTTErrorCode.MQTT_ERR_QUEUE_SIZE in results:
            raise ConnectionError("the broker has been away too long, so new events are dropped")

    def close(self) -> None:
        self._healthy = False
        deadline = time.monotonic() + _CLOSING_SECONDS
        while not self._client.is_connected() and time.monotonic() < deadline:  # a short run may end before it connects
            time.sleep(0.05)
        with suppress(RuntimeError, ValueError):  # not connected
            last = self._client.publish(f"{self._prefix}/availability", "offline", 1, retain=True)
            last.wait_for_publish(max(0.5, deadline - time.monotonic()))
        self._client.disconnect()

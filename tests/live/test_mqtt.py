"""Through a real Mosquitto, with TLS and a password."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support import eventually, free_port

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")


class Broker:
    def __init__(self, folder, start):
        self._folder, self._start, self.port, self.messages = folder, start, free_port(), []
        self.certificate = folder / "cert.pem"
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
        )
        for command in (
            f"openssl {request} -addext subjectAltName=IP:127.0.0.1",
            "mosquitto_passwd -c -b users me secret",
        ):
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        settings = ("certfile cert.pem", "keyfile key.pem", "password_file users", "persistence true")
        (folder / "conf").write_text(
            "\n".join((f"listener {self.port} 127.0.0.1", f"user {getpass.getuser()}", *settings, ""))
        )

    def _is_up(self):
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def start(self):
        self.process = self._start(MOSQUITTO, "-c", "conf", cwd=self._folder, stderr=subprocess.DEVNULL)
        eventually(self._is_up)

    def watch(self):
        """A subscriber whose session the broker keeps across restarts."""
        client, subscribed = Client(CallbackAPIVersion.VERSION2, "watcher", clean_session=False), []
        client.username_pw_set("me", "secret")
        client.tls_set(str(self.certificate))
        client.reconnect_delay_set(1, 1)
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _, __, message: self.messages.append((message.topic, message.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        eventually(lambda: subscribed)
        return client

    def payloads(self, topic):
        return [payload for name, payload in list(self.messages) if name == topic]


@pytest.fixture
def broker(tmp_path, start):
    broker = Broker(tmp_path, start)
    broker.start()
    client = broker.watch()
    yield broker
    client.loop_stop()


def test_events_discovery_and_a_restart_of_the_broker(broker, sensor, knocks, odd_name, tmp_path):
    address = ("--mqtt", f"mqtts://me@127.0.0.1:{broker.port}/home/hall", "--mqtt-ca", broker.certificate)
    process = sensor(*address, env=os.environ | {"SELD_MQTT_PASSWORD": "secret"})

    def play():
        process.stdin.write(knocks)
        process.stdin.flush()

    def logged():
        return (tmp_path / "log.jsonl").read_text().splitlines()

    (config,) = eventually(lambda: broker.payloads("homeassistant/binary_sensor/home_hall/3_b_1_1/config"))
    entity = json.loads(config)
    assert entity["name"] == odd_name
    play()
    states = eventually(lambda: len(found := broker.payloads(entity["state_topic"])) >= 3 and found)
    assert [json.loads(state)["state"] for state in states[:3]] == ["OFF", "ON", "OFF"]
    assert "online" in broker.payloads(entity["availability_topic"])

    broker.process.terminate()
    broker.process.wait()
    before = len(logged())
    play()  # while the broker is away
    eventually(lambda: len(logged()) >= before + 2)
    broker.start()
    play()
    eventually(lambda: len(logged()) >= before + 4 and set(logged()) == set(broker.payloads("home/hall/event")))
    assert json.loads(logged()[0])["class"] == odd_name
    process.kill()
    eventually(lambda: broker.payloads(entity["availability_topic"])[-1] == "offline")


@pytest.mark.parametrize(
    ("password", "trusted", "cause"), [("wrong", True, "refused"), ("secret", False, "certificate")]
)
def test_a_refusal_is_reported_and_the_log_goes_on(broker, sensor, knocks, tmp_path, password, trusted, cause):
    address = ("--mqtt", f"mqtts://me:{password}@127.0.0.1:{broker.port}", *("--mqtt-ca", broker.certificate) * trusted)
    _, notices = sensor(*address, stderr=subprocess.PIPE).communicate(knocks, timeout=60)
    assert cause in notices.decode()
    assert password not in notices.decode()
    assert (tmp_path / "log.jsonl").read_text()
    assert broker.messages == []

"""Drives the simulated Robot with the `hetzner` package, a public client of the real one."""

import json
import sys
from collections.abc import Callable
from http.client import HTTPConnection
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from hetzner import RobotError
from hetzner.robot import Robot

Scene = dict[str, Any]


def connect(scene: Scene, password: str) -> Robot:
    """The package has Robot's host built in, so its connection is replaced before the first use."""
    url = urlsplit(scene["url"])
    host = url.hostname or ""
    if not ip_address(host).is_loopback:
        sys.exit("the simulator must be on loopback")
    robot = Robot(scene["user"], password)
    robot.conn.conn = HTTPConnection(host, url.port, timeout=30)
    return robot


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: {found!r}, and not {wanted!r}")


def expect_refusal(status: int, words: str, call: Callable[[], object]) -> None:
    try:
        call()
    except RobotError as error:
        expect(str(error), (error.status, words in str(error)), (status, True))
    else:
        sys.exit(f"a call has succeeded that Robot refuses with {status} {words}")


def servers(robot: Robot, scene: Scene) -> None:
    listed = [(server.number, server.ip) for server in robot.servers]
    expect("the servers", listed, [(1, scene["first"]), (2, scene["second"])])
    server = robot.servers.get(scene["first"])
    server.set_name("bm-a b&c")
    expect("the name", robot.servers.get(1).name, "bm-a b&c")
    expect_refusal(404, "server not found", lambda: robot.servers.get(scene["foreign"]))
    expect_refusal(400, "server_name", lambda: robot.conn.post("/server/1", {"name": "a"}))


def rescue(robot: Robot, scene: Scene) -> None:
    system = robot.servers.get(scene["first"]).rescue
    expect("rescue at first", system.active, False)
    expect_refusal(404, "", lambda: robot.conn.get("/boot/1/rescue/last"))
    expect_refusal(400, "os", lambda: system.activate(os="freebsd"))
    system.activate()
    expect("rescue once armed", (system.active, bool(system.password)), (True, True))
    expect_refusal(409, "", lambda: robot.conn.post("/boot/1/rescue", {"os": "linux"}))
    system.deactivate()
    expect("rescue once disarmed", (system.active, system.password), (False, None))


def keys(robot: Robot, scene: Scene) -> None:
    """The package has no calls for SSH keys, so these requests use hrobot-go's fields."""
    conn, key = robot.conn, scene["key"]
    expect_refusal(404, "", lambda: conn.get("/key"))
    expect_refusal(400, "data", lambda: conn.post("/key", {"name": "a", "data": "no key"}))
    fingerprint = conn.post("/key", {"name": "a", "data": key})["key"]["fingerprint"]
    expect("the fingerprint", fingerprint, scene["fingerprint"])
    expect_refusal(409, "exists", lambda: conn.post("/key", {"name": "b", "data": key}))

    def arm(admitted: str) -> list[str]:
        armed = conn.post("/boot/2/rescue", {"os": "linux", "authorized_key": admitted})
        return [entry["key"]["fingerprint"] for entry in armed["rescue"]["authorized_key"]]

    expect_refusal(400, "authorized_key", lambda: arm(key))
    expect("the admitted keys", arm(fingerprint), [fingerprint])
    conn.delete(f"/key/{fingerprint}")
    expect_refusal(404, "", lambda: conn.get(f"/key/{fingerprint}"))


def resets(robot: Robot, scene: Scene) -> None:
    first, second = (robot.servers.get(scene[name]).reset for name in ("first", "second"))
    expect("a soft reset", first.reboot("soft")["reset"]["type"], "sw")
    expect_refusal(400, "type", lambda: second.reboot("soft"))
    expect("a hard reset", second.reboot("hard")["reset"]["type"], "hw")
    # robot.rs sets the reset quota to three calls, and they are used up.
    expect_refusal(403, "rate limit", lambda: first.reboot("hard"))


def addresses(robot: Robot, scene: Scene) -> None:
    server = robot.servers.get(scene["first"])
    expect("the main address", server.ips.get(server.ip).server_ip, server.ip)
    expect("its place in the list", server.ip in [single.ip for single in server.ips], True)
    ranges = [subnet.get_ip_range() for subnet in server.subnets if not subnet.is_ipv6]
    expect("the subnets", ranges, [("198.51.100.8", "198.51.100.15")])

    robot.rdns.get(server.ip).set("a.example.com")
    expect("the records", [record.ptr for record in server.rdns], ["a.example.com"])
    robot.rdns.get(server.ip).remove()
    expect("a removed record", robot.rdns.get(server.ip).ptr, None)

    moved = robot.failover.set("192.0.2.7", scene["second"])
    expect("the failover", (moved.server_number, moved.active_server_ip), (1, scene["second"]))


def logins(robot: Robot, scene: Scene) -> None:
    """Three failed logins block the address, for the right password too."""
    stranger = connect(scene, "wrong")
    for client in (stranger, stranger, stranger, robot):
        expect_refusal(401, "", client.servers.__iter__)


def main() -> None:
    scene = json.load(sys.stdin)
    robot = connect(scene, scene["password"])
    for part in (servers, rescue, keys, resets, addresses, logins):
        part(robot, scene)


if __name__ == "__main__":
    main()

"""How many robots `corrobot watch` holds on one core.

    python -m benchmarks.fleet                      100 robots for two minutes
    python -m benchmarks.fleet --robots 100 300 400 --seconds 30
    python -m benchmarks.fleet --robots 15 --seconds 3600
    python -m benchmarks.fleet --hostile 3          and three more that flood it with scans and rubbish

The service, its WebSockets, the spool and OpenSearch are real. The robots and Zeek are simulated: each robot
sends 360-beam scans at 10 Hz and odometry at 20 Hz, Zeek reports five streams a second for it, and its
LiDAR is partly blinded for 3 s in every 30. CORROBOT_TEST_OPENSEARCH names a running server to use.
"""

import argparse
import asyncio
import json
import os
import re
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from msgspec.structs import replace
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

from corrobot.collectors.records import SECOND, Scan
from corrobot.elastic.client import connect
from corrobot.elastic.names import stream
from tests.search_server import free_port, own_namespace, running_opensearch
from tests.service import rig

CYCLE, ATTACK = 30, 3  # seconds
SETTLING = 10  # seconds after the robots connect, before anything is measured


def on_the_wire(payload):
    text = isinstance(payload, str)
    return Frame(Opcode.TEXT if text else Opcode.BINARY, payload.encode() if text else payload).serialize(
        mask=False
    )


def script(seconds):
    """One drive as (second, frame). Each robot plays it from a different point of the attack's cycle."""
    records = rig.drive(seconds + SETTLING + 2 * CYCLE + 20)
    lines = []
    for record in records:
        at = (record.time - records[0].time) / SECOND
        attacked = isinstance(record, Scan) and at > CYCLE and at % CYCLE < ATTACK
        lines.append((at, on_the_wire(rig.frame(rig.blinded(record) if attacked else record))))
    return lines


class Site:
    """The robots, Zeek, and a relay in front of the server that notes when each alert is accepted."""

    def __init__(self, robots, lines, server_url):
        self.robots, self._lines, self._server = robots, lines, urlsplit(server_url)
        self.sockets, self.accepted, self.pings = [], {}, []
        self.shed = self.raised = 0
        self.late = 0.0  # how far the simulation itself fell behind

    async def attend(self, socket):
        with suppress(ConnectionClosed):
            play = {"v": self._zeek, "h": self._hostile}.get(socket.request.path[1], self._robot)
            while "/odom" not in str(await socket.recv()) and play != self._zeek:
                pass  # it asks rosapi before it subscribes
            sending = asyncio.create_task(play(socket))
            try:
                async for _ in socket:
                    pass
            finally:
                sending.cancel()

    async def _robot(self, socket):
        self.sockets.append(socket)
        offset = CYCLE * int(socket.request.path[1:]) / self.robots + np.random.default_rng().uniform(0, 0.1)
        began = time.monotonic() - offset
        for at, data in self._lines:
            if at >= offset:
                if (wait := began + at - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                self.late = max(self.late, -wait)
                socket.transport.write(data)

    async def _hostile(self, socket):
        """As fast as the service will read: true messages, and the frames that are slowest to decode."""
        burst = b"".join(data for _, data in self._lines[:900])
        with suppress(ConnectionClosed):
            while True:
                socket.transport.write(burst)
                for _ in range(10):
                    await socket.send(b"\x9a" + (60_000).to_bytes(4) + b"\x80" * 60_000)
                await asyncio.sleep(0)

    async def _zeek(self, socket):
        await socket.send('{"type": "ack"}')
        while True:
            await asyncio.sleep(1 - time.time() % 1)
            second = (round(time.time()) - 1) * SECOND
            for robot in range(self.robots):
                for piece in rig.slices(second, robot):
                    socket.transport.write(on_the_wire(rig.zeek_frame(piece, f"{second}{piece.writer}")))
                await asyncio.sleep(0)

    async def ping(self):
        """A ping queues behind the robot's messages, so its round trip bounds their wait to be read."""
        while True:
            await asyncio.sleep(0.1)
            with suppress(ConnectionClosed):
                self.pings.append(await (await self.sockets[len(self.pings) % len(self.sockets)].ping()))

    async def relay(self, reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(self._server.hostname, self._server.port)
        request = bytearray()

        async def answers():
            while data := await inner_reader.read(1 << 16):
                for line in re.findall(rb'^\{.*"kind":"alert".*$', request, re.MULTILINE):
                    self.accepted.setdefault(bytes(line), time.time())
                request.clear()
                writer.write(data)

        answering = asyncio.create_task(answers())
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                request += data
                inner_writer.write(data)
        answering.cancel()
        inner_writer.close()
        writer.close()


async def measure(folder, model, server, robots, hostile, seconds, lines):
    site = Site(robots, lines, server.url)
    async with (
        serve(site.attend, "127.0.0.1", 0, compression=None, ping_interval=None, backlog=2000) as sockets,
        await asyncio.start_server(site.relay, "127.0.0.1", 0) as relay,
    ):
        url = f"ws://127.0.0.1:{sockets.sockets[0].getsockname()[1]}"
        config = rig.write_config(
            folder / f"{robots}.yaml",
            robots=[
                {
                    "name": f"robot-{n}",
                    "rosbridge": f"{url}/{n}",
                    "hosts": [rig.subnet(n)],
                    "model": str(model),
                }
                for n in range(robots)
            ]
            + [
                {"name": f"hostile-{n}", "rosbridge": f"{url}/hostile", "model": str(model)}
                for n in range(hostile)
            ],
            zeek={"url": url},
            output={
                "elasticsearch": replace(server, url=f"http://127.0.0.1:{relay.sockets[0].getsockname()[1]}")
            },
        )
        core = ("taskset", "-c", str(max(os.sched_getaffinity(0))))
        with rig.running(folder / f"{robots}.log", "watch", "-c", config, prefix=core) as service:
            await asyncio.to_thread(service.wait_for, "connected to", robots)
            await asyncio.sleep(SETTLING)
            pinging = asyncio.create_task(site.ping())
            site.late, samples = 0.0, []
            for step in range(13):
                await asyncio.sleep(seconds / 12 if step else 0)
                samples.append((time.time(), await asyncio.to_thread(service.metrics)))
            pinging.cancel()
            site.shed = sum(
                map(
                    float,
                    re.findall(
                        r'shed_total\{robot="robot-.* (.*)',
                        (await asyncio.to_thread(service.get, "/metrics"))[1],
                    ),
                )
            )
            assert await asyncio.to_thread(service.stop) == 0, service.log()
            site.raised = len(re.findall(r": \w+ alert \w+: ", service.log()))
    return site, samples


def report(robots, site, samples, stored):
    (began, first), (ended, last) = samples[0], samples[-1]

    def rate(name):
        return (last[name] - first[name]) / (ended - began)

    raised = {
        line: datetime.fromisoformat(json.loads(line)["@timestamp"]).timestamp()
        for line in site.accepted
        if b'"name":"robot-' in line
    }
    delays = [site.accepted[line] - at for line, at in raised.items() if began <= at <= ended] or [np.nan]
    memory = [metrics["process_resident_memory_bytes"] / 1e6 for _, metrics in samples]
    core = rate("process_cpu_seconds_total")
    print(f"{robots} robots for {ended - began:.0f} s")
    print(f"  input   {rate('messages_total'):.0f} messages/s, {rate('zeek_records_total'):.0f} Zeek rows/s")
    print(f"  lost    {site.shed:.0f} shed from honest robots, {last['refused_total']:.0f} refused")
    print(f"  CPU     {core:.1%} of one core")
    print(f"  memory  {' '.join(f'{megabytes:.1f}' for megabytes in memory)} MB, at even steps")
    print(f"  alerts  {site.raised} raised, {stored} stored; {len(delays)} timed")
    print(
        "  arrival to acceptance: median {:.3f}, 99% {:.3f}, longest {:.3f} s".format(
            *np.percentile(delays, (50, 99, 100))
        )
    )
    print(f"  wait to be read: 99% under {np.percentile(site.pings or [np.nan], 99):.3f} s")
    print(f"  the simulation itself ran at most {site.late:.3f} s late", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--robots", type=int, nargs="+", default=[100])
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--hostile", type=int, default=0)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="corrobot-fleet-")))
        url = os.environ.get("CORROBOT_TEST_OPENSEARCH") or stack.enter_context(
            running_opensearch(free_port())
        )
        model, lines = rig.train_model(folder), script(args.seconds)
        for robots in args.robots:
            with own_namespace(url, opensearch=True) as server, connect(server) as client:
                site, samples = asyncio.run(
                    measure(folder, model, server, robots, args.hostile, args.seconds, lines)
                )
                incidents = f"/{stream('incident', server.namespace)}"
                client.request("POST", f"{incidents}/_refresh")
                stored = client.request("GET", f"{incidents}/_count", params={"q": "event.kind:alert"})[
                    "count"
                ]
                report(robots, site, samples, stored)


if __name__ == "__main__":
    main()

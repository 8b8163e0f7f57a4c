"""The Zeek package's CPU time against tshark's, its cost on other traffic, and its memory under a flood.

Run `python -m benchmarks.zeek [rtps] [other] [flood]`. The RTPS part needs ../shared.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from corrobot.collectors.traffic import StreamSlice
from corrobot.collectors.zeek import read_logs
from tests.zeek import packets, rtps

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "zeek_scripts"
CAPTURES = ROOT.parent / "shared/captures"
ROUNDS = int(os.environ.get("ROUNDS", "3"))
START = 1.8e9
FIELDS = (
    *("frame.time_epoch", "eth.src", "eth.dst", "ip.src", "ip.dst", "udp.srcport", "udp.dstport"),
    *("rtps.guidPrefix.src", "rtps.sm.id", "rtps.sm.wrEntityId", "rtps.sm.seqNumber"),
    *("rtps.sm.octetsToNextHeader", "rtps.info_ts.timestamp", "rtps.data_frag.sample_size"),
    *("rtps.param.topicName", "rtps.param.typeName"),
)


def usage(command, folder):
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return used


def cpu_seconds(commands, folder):
    """The least of several rounds, taken in turn so that all share the machine's moods."""
    rounds = [[usage(command, folder) for command in commands] for _ in range(ROUNDS)]
    return [min(used.ru_utime + used.ru_stime for used in column) for column in zip(*rounds, strict=True)]


def repeated(capture, clouds, times):
    """A capture's discovery and its small or its large messages, as if the robot were started many times."""
    original = [packet for packet in packets.read(capture) if packet.protocol == packets.UDP]
    sizes = Counter()
    for packet in original:
        sizes[packet.frame[18:20], packet.source] += len(packet.frame)
    kept = []
    for packet in original:
        size = sizes[packet.frame[18:20], packet.source]
        is_data = b"laser" in packet.frame or b"base_link" in packet.frame or len(packet.frame) < size
        if (size > 4000) == clouds or (size <= 4000 and not is_data):
            kept.append(packet)
    prefixes = {packet.payload[8:20] for packet in original if packet.payload.startswith(b"RTPS")}
    for turn in range(times):
        for time, frame in kept:
            for prefix in prefixes:
                frame = frame.replace(prefix, prefix[:10] + turn.to_bytes(2))
            yield time + turn * (original[-1].time - original[0].time + 1), frame


def against_tshark(folder):
    print(f"{'RTPS, CPU seconds':34} messages  tshark  zeek -b  ratio   zeek  ratio")
    for name in "ros2_cyclone", "ros2_fastdds3_kilted":
        for clouds, times in (False, 200), (True, 150):
            capture = packets.write(folder / "x.pcap", repeated(CAPTURES / f"{name}.pcap", clouds, times))
            tshark = ["tshark", "-n", "-r", capture, "-Y", "rtps", "-T", "fields"]
            tshark += [word for field in FIELDS for word in ("-e", field)]
            zeek = ["-C", "-r", capture, PACKAGE]
            peer, bare, default = cpu_seconds([tshark, ["zeek", "-b", *zeek], ["zeek", *zeek]], folder)
            slices = (record for record in read_logs([folder]) if isinstance(record, StreamSlice))
            print(
                f"{name + (', clouds' if clouds else ', small'):34}{sum(s.published for s in slices):9}"
                f"{peer:8.2f}{bare:9.2f}{bare / peer:7.2f}{default:7.2f}{default / peer:7.2f}",
                flush=True,
            )


def other_traffic():
    noise = Random(1).randbytes(20_000_000)

    def ends(number, port):
        return (f"10.1.{number >> 8 & 255}.{number & 255}", 20_000 + number % 40_000), ("10.2.0.1", port)

    def streams(count, port, exchanges, **options):
        for number in range(count):
            yield from packets.connection(START + number, *ends(number, port), exchanges, 1e-5, **options)

    def datagrams(count, each):
        for number in range(count * each):
            payload = noise[number : number + 1200]
            yield packets.datagram(START + number * 1e-4, *ends(number // each, 5004), payload)

    def page(size):
        reply = b"HTTP/1.1 200 OK\r\nServer: x\r\nContent-Length: %d\r\n\r\n" % size + noise[:size]
        return [(True, b"GET /file HTTP/1.1\r\nHost: example\r\nAccept: */*\r\n\r\n"), (False, reply)]

    return {
        "bulk TCP": streams(10, 5201, [(True, noise)]),
        "bulk TCP, joined under way": streams(10, 5201, [(True, noise)], handshake=False),
        "bulk UDP": datagrams(10, 20_000),
        "HTTP downloads": streams(10, 80, page(10_000_000)),
        "short HTTP connections": streams(5_000, 8080, page(2000)),
        "short UDP flows": datagrams(10_000, 2),
    }


def on_other_traffic(folder):
    print(f"\n{'No ROS, CPU seconds past start-up':34}{'zeek':>8}{'with it':>9}{'added':>7}")
    empty = packets.write(folder / "empty.pcap", [])
    for name, traffic in other_traffic().items():
        capture = packets.write(folder / "x.pcap", traffic)
        commands = [
            ["zeek", "-C", "-r", file, *more] for more in ([], [PACKAGE]) for file in (capture, empty)
        ]
        alone, its_start, loaded, our_start = cpu_seconds(commands, folder)
        alone, loaded = alone - its_start, loaded - our_start
        print(f"{name:34}{alone:8.2f}{loaded:9.2f}{loaded / alone - 1:7.0%}", flush=True)


def flood(identities):
    """Made-up participants, each with a writer and a message, at 10,000 a second beside one real stream."""
    real, writer = bytes(range(12)), bytes.fromhex("00000103")
    robot, navigator = ("10.0.0.1", 40_000), ("10.0.0.2", 7411)
    hello = rtps.participant(real, robot[0]), rtps.publication(real + writer, b"rt/real")
    yield packets.datagram(START - 1, robot, navigator, rtps.message(real, *hello))
    for number in range(identities):
        time = START + number / 10_000
        if number % 1000 == 0:
            sample = rtps.data(writer, number // 1000 + 1, b"\0\1\0\0real")
            yield packets.datagram(time, robot, navigator, rtps.message(real, sample))
        fake = b"fake" + number.to_bytes(8)
        lies = rtps.participant(fake), rtps.publication(fake + writer, b"rt/t%d" % number)
        lies += (rtps.data(writer, 1, b"\0\1\0\0fake"),)
        yield packets.datagram(time, ("10.0.0.66", 40_000), navigator, rtps.message(fake, *lies))


def under_flood(folder, identities=1_000_000):
    """Through a pipe, so that Zeek's memory can be read as the flood goes on."""
    zeek = subprocess.Popen(["zeek", "-b", "-C", "-r", "-", PACKAGE], cwd=folder, stdin=subprocess.PIPE)

    def watched():
        for number, packet in enumerate(flood(identities)):
            if number and number % 100_000 == 0:
                peak = Path(f"/proc/{zeek.pid}/status").read_text().split("VmHWM:")[1].split()[0]
                print(f"{number:>18}{int(peak) / 1024:9.0f}", flush=True)
            yield packet

    print("\nMade-up identities  peak MB")
    packets.write(Path(f"/dev/fd/{zeek.stdin.fileno()}"), watched())
    zeek.stdin.close()
    used = os.wait4(zeek.pid, 0)[2]
    slices = (record for record in read_logs([folder / "ros_stream.log"]) if isinstance(record, StreamSlice))
    real = sum(record.published for record in slices if record.topic == "/real")
    print(f"{real} of {identities // 1000} real messages reported; {used.ru_utime + used.ru_stime:.0f} CPU s")


def main():
    parts = {"rtps": against_tshark, "other": on_other_traffic, "flood": under_flood}
    for name in sys.argv[1:] or parts:
        if name == "rtps" and not CAPTURES.is_dir():
            print("Skipping RTPS: ../shared is absent.")
            continue
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()

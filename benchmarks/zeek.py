"""The Zeek package's CPU time against tshark's, its cost on other traffic, and its memory under a flood.

Run `python -m benchmarks.zeek [rtps] [other] [flood]`. The RTPS part needs ../shared.
"""

import fcntl
import os
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path
from random import Random
from statistics import median
from subprocess import DEVNULL, PIPE

import numpy as np

from corrobot.collectors.traffic import StreamSlice
from corrobot.collectors.zeek import read_logs
from tests.zeek import packets, rtps, websocket

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "zeek_scripts"
CAPTURES = ROOT.parent / "shared/captures"
ROUNDS = int(os.environ.get("ROUNDS", "5"))
START = 1.8e9
CHUNK = 1 << 20  # bytes in a pipe
FIELDS = (
    *("frame.time_epoch", "eth.src", "eth.dst", "ip.src", "ip.dst", "udp.srcport", "udp.dstport"),
    *("rtps.guidPrefix.src", "rtps.sm.id", "rtps.sm.wrEntityId", "rtps.sm.seqNumber"),
    *("rtps.sm.octetsToNextHeader", "rtps.info_ts.timestamp", "rtps.data_frag.sample_size"),
    *("rtps.param.topicName", "rtps.param.typeName"),
)
# Prints the CPU seconds from the first packet to the end of the last connection.
PAST_START_UP = """
global started: interval;
function used(): interval { local now = get_proc_stats(); return now$user_time + now$system_time; }
event network_time_init() { started = used(); }
event zeek_done() &priority=-100 { print interval_to_double(used() - started); }
"""


def cpu_seconds(process):
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{process.args} failed")
    return used.ru_utime + used.ru_stime


def alone(command, folder):
    return cpu_seconds(subprocess.Popen(command, cwd=folder, stdout=DEVNULL, stderr=DEVNULL))


def side_by_side(commands, folder, feed):
    """What each command prints when it is fed. They share one core, and so every mood of the machine."""
    core, started = str(max(os.sched_getaffinity(0))), []
    for number, command in enumerate(commands):
        (own := folder / str(number)).mkdir(exist_ok=True)
        with (own / "output").open("w") as output:
            pinned = ["taskset", "-c", core, *command]
            process = subprocess.Popen(pinned, cwd=own, stdin=PIPE, stdout=output, stderr=DEVNULL)
        fcntl.fcntl(process.stdin, fcntl.F_SETPIPE_SZ, CHUNK)
        started.append((own, process))
    for turn, chunk in enumerate(feed):
        for number in range(len(started)):  # none is always the first to be served
            started[(turn + number) % len(started)][1].stdin.write(chunk)
    for _, process in started:
        process.stdin.close()
    for own, process in started:
        cpu_seconds(process)
        yield (own / "output").read_text()


def spread(figures, form):
    return f"{median(figures):{form}} ({min(figures):{form}} to {max(figures):{form}})"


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
    print(f"{'RTPS':30}messages  tshark, CPU s  {'zeek -b, of that':22}default zeek")
    for name in "ros2_cyclone", "ros2_fastdds3_kilted":
        for clouds, times in (False, 200), (True, 150):
            capture = packets.write(folder / "x.pcap", repeated(CAPTURES / f"{name}.pcap", clouds, times))
            tshark = ["tshark", "-n", "-r", capture, "-Y", "rtps", "-T", "fields"]
            tshark += [word for field in FIELDS for word in ("-e", field)]
            zeek = ["-C", "-r", capture, PACKAGE]
            commands = ["zeek", "-b", *zeek], ["zeek", *zeek], tshark
            rounds = [[alone(command, folder) for command in commands] for _ in range(ROUNDS)]
            slices = (record for record in read_logs([folder]) if isinstance(record, StreamSlice))
            print(
                f"{name + (', clouds' if clouds else ', small'):30}{sum(s.published for s in slices):8}"
                f"{median(peer for _, _, peer in rounds):15.2f}",
                *(f" {spread([turn[zeek] / turn[2] for turn in rounds], '.2f')} " for zeek in (0, 1)),
                flush=True,
            )


def other_traffic():
    """Each kind, and how often to replay it to keep a default Zeek busy. High ports cost the package most."""
    noise = Random(1).randbytes(20_000_000)
    robot = packets.datagram(START, ("10.0.0.1", 40_000), ("10.0.0.2", 7411), rtps.message(bytes(12)))

    def ends(number, port):
        return (f"10.1.{number >> 8 & 255}.{number & 255}", 20_000 + number), ("10.2.0.1", port)

    def streams(count, port, exchanges, **options):
        for number in range(count):
            start = START + number * 20 / count
            yield from packets.connection(start, *ends(number, port), exchanges, 1e-5, **options)

    def datagrams(count, each, size):
        for number in range(count * each):
            payload = noise[number : number + size]
            yield packets.datagram(START + number * 1e-4, *ends(number // each, 5004), payload)

    def page(size):
        reply = b"HTTP/1.1 200 OK\r\nServer: x\r\nContent-Length: %d\r\n\r\n" % size + noise[:size]
        return [(True, b"GET /file HTTP/1.1\r\nHost: example\r\nAccept: */*\r\n\r\n"), (False, reply)]

    def chat(messages):
        return websocket.session([{"say": "hello"}] * messages, answered=True)

    return {
        "bulk TCP": (streams(2, 5201, [(True, noise)]), 50),
        "bulk TCP, joined under way": (streams(2, 5201, [(True, noise)], handshake=False), 50),
        "bulk UDP": (datagrams(2, 20_000, 1200), 40),
        "HTTP downloads": (streams(2, 8080, page(10_000_000)), 50),
        "short HTTP connections": (streams(1000, 8080, page(2000)), 4),
        "short TCP connections": (streams(1000, 5201, [(True, noise[:100]), (False, noise[100:300])]), 15),
        "short UDP flows": (datagrams(5000, 2, 100), 6),
        "long WebSocket sessions": (streams(10, 8080, chat(1000)), 30),
        "short WebSocket sessions": (streams(1000, 8080, chat(10)), 3),
        "bulk UDP, once RTPS was seen": (chain([robot], datagrams(2, 20_000, 1200)), 40),
    }


def replayed(traffic, times, folder):
    """A capture in chunks, with the traffic again every ten minutes, when Zeek has forgotten it."""
    data = np.fromfile(packets.write(folder / "x.pcap", traffic), np.uint8)
    sizes = [16 + len(packet.frame) for packet in traffic]
    stamps = np.cumsum([24, *sizes[:-1]])[:, None] + np.arange(4)
    seconds = data[stamps].view("<u4")
    for turn in range(times):
        data[stamps] = (seconds + 600 * turn).view(np.uint8)
        yield from (data[at : at + CHUNK] for at in range(24 if turn else 0, len(data), CHUNK))


def on_other_traffic(folder):
    """A second Zeek without the package shows what can be resolved."""
    print(f"\n{'No ROS':30}zeek, CPU s  {'the package adds':26}a second zeek differs by")
    zeek = ["stdbuf", "-i128K", "zeek", "-C", "-r", "-", "-e", PAST_START_UP]  # the buffer of a file
    for name, (made, times) in other_traffic().items():
        traffic, rounds = list(made), []
        for _ in range(ROUNDS):
            printed = side_by_side([zeek, [*zeek, PACKAGE], zeek], folder, replayed(traffic, times, folder))
            rounds.append(list(map(float, printed)))
        print(
            f"{name:30}{median(turn[0] for turn in rounds):11.2f}",
            *(f" {spread([turn[other] / turn[0] - 1 for turn in rounds], '+.1%'):24}" for other in (1, 2)),
            flush=True,
        )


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
    zeek = subprocess.Popen(["zeek", "-b", "-C", "-r", "-", PACKAGE], cwd=folder, stdin=PIPE)

    def watched():
        for number, packet in enumerate(flood(identities)):
            if number and number % 100_000 == 0:
                peak = Path(f"/proc/{zeek.pid}/status").read_text().split("VmHWM:")[1].split()[0]
                print(f"{number:>18}{int(peak) / 1024:9.0f}", flush=True)
            yield packet

    print("\nMade-up identities  peak MB")
    packets.write(Path(f"/dev/fd/{zeek.stdin.fileno()}"), watched())
    zeek.stdin.close()
    seconds = cpu_seconds(zeek)
    slices = (record for record in read_logs([folder / "ros_stream.log"]) if isinstance(record, StreamSlice))
    real = sum(record.published for record in slices if record.topic == "/real")
    print(f"{real} of {identities // 1000} real messages reported; {seconds:.0f} CPU s")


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

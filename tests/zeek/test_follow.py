"""`follow` against files and a stand-in socket. test_live.py has it against Zeek."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

from websockets.asyncio.server import serve

from corrobot.collectors.zeek.live import follow
from tests.zeek.test_reader import HEADER, START, line, seconds


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


@asynccontextmanager
async def following(url, logs):
    records, states = [], []
    task = asyncio.create_task(follow(url, logs, records.append, lambda *state: states.append(state[:2])))
    try:
        await until(lambda: len(states) >= bool(url) + bool(logs) or task.done())
        yield records, states
        assert not task.done()
    finally:
        task.cancel()
        await asyncio.wait([task])


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def event(second):
    row = json.dumps({"ts": START + second, "ruid": f"Rw{second}", "src": "10.0.0.1", "writer": "w"})
    return json.dumps(
        {"data": [{"data": 1}, {"data": 1}, {"data": [{"data": "ROS::row"}, {"data": [{"data": row}]}]}]}
    )


def test_logs_are_followed_from_their_end_through_rotation_and_a_restart(tmp_path):
    path = tmp_path / "ros_stream.log"
    path.write_text(HEADER + line(0) + line(1) + line(2)[:20])

    async def scenario():
        async with following(None, tmp_path) as (records, _):
            append(path, line(2)[20:] + "rubbish\n" + line(3)[:20])
            await until(lambda: len(records) == 1)
            append(path, line(3)[20:])
            path.rename(tmp_path / "ros_stream.2027-01-15-09-00-00.log")
            path.write_text(HEADER + line(4))
            await until(lambda: len(records) == 3)
            path.write_text(HEADER + line(5) + line(6))
            await until(lambda: len(records) == 5)
            assert seconds(records) == [2, 3, 4, 5, 6]
            assert all(abs(record.time - time.time_ns()) < 60e9 for record in records)

    asyncio.run(scenario())


def test_a_folder_that_comes_late(tmp_path):
    async def scenario():
        async with following(None, tmp_path / "current") as (records, states):
            (tmp_path / "current").mkdir()
            append(tmp_path / "current/ros_stream.log", HEADER + line(0))
            await until(lambda: records and len(states) == 2)
            assert states == [("logs", False), ("logs", True)]

    asyncio.run(scenario())


def test_the_logs_fill_what_the_socket_missed_and_nothing_comes_twice(tmp_path):
    sessions = [[event(0), "[" * 100_000, '{"data": 5}', "rubbish", event(1)], ["x" * 10**6], [event(3)]]

    async def zeek(socket):
        assert json.loads(await socket.recv()) == ["corrobot.rows"]
        await socket.send('{"type": "ack"}')
        for frame in sessions.pop(0):
            await socket.send(frame)
        if not sessions:
            await socket.wait_closed()

    async def scenario():
        async with serve(zeek, "127.0.0.1", 0) as server:
            url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with following(url, tmp_path) as (records, states):
                await until(lambda: len(records) == 3)
                append(tmp_path / "ros_stream.log", HEADER + "".join(map(line, range(5))))
                await until(lambda: 4 in seconds(records))
                assert seconds(records) == [0, 1, 3, 2, 4]
                assert [up for source, up in states if source == "socket"] == [True, False, True, False, True]

    asyncio.run(scenario())

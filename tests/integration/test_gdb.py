"""`executor=gdb`, against QEMU's GDB server on loopback. No probe has run these."""

import contextlib
import re
import socket
import subprocess
import threading

import numpy as np
import pytest

from project import ROOT, Project

VECTOR_ADD = """
    import torch

    class Add(torch.nn.Module):
        def forward(self, a, b):
            return a + b

    ModelUnderTest, ModelInputs = Add(), (torch.randn(1024), torch.randn(1024))
"""
RUN = ["model=add.py", "delegate=0", "quantize=0", "run=1", "executor=gdb", "board=mine.toml"]
FLASH = range(0x10000000, 0x10080000)
MEMORY_MAP = (
    f'<memory-map><memory type="ram" start="0x30000000" length="0x80000"/><memory type="flash" start="{FLASH[0]:#x}" '
    f'length="{len(FLASH):#x}"><property name="blocksize">0x1000</property></memory></memory-map>'
)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its board has no UART, and another float ABI."""
    project = Project(tmp_path_factory.mktemp("gdb"))
    project.write("add.py", VECTOR_ADD)
    board = re.sub(r"^(uart|qemu|fvp) = .*\n", "", (ROOT / "targets/corstone-300.toml").read_text(), flags=re.M)
    project.write(
        "mine.toml", 'float_abi = "softfp"\n' + board.replace("irq = 56", 'irq = 56, target = "ethos-u55-64"')
    )
    project.environment.pop("PTEKILN_REMOTE", None)
    return project


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = ["qemu-system-arm", "-machine", "mps3-an547", "-S", "-nodefaults", "-display", "none"]
        command += [
            "-chardev",
            f"socket,id=g,fd={listener.fileno()},server=on,wait=off,nodelay=on",
            "-gdb",
            "chardev:g",
        ]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL) as qemu:
            yield listener.getsockname()
            qemu.kill()


def packets(connection):
    pending = b""
    while data := connection.recv(1 << 16):
        *whole, pending = re.split(rb"(?s)(?<=#..)", pending + data)
        yield from (packet.partition(b"$")[2][:-3] for packet in whole)


def frame(body):
    return b"+$%s#%02x" % (body, sum(body) % 256)


@contextlib.contextmanager
def stand_in(server, answer):
    """A probe's server in front of QEMU's. `answer` gets each packet, and a way to ask QEMU."""

    def serve():
        with listener.accept()[0] as client, socket.create_connection(server) as qemu:
            for end in (client, qemu):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = packets(qemu)

            def ask(packet):
                qemu.sendall(frame(packet))
                return next(replies)

            for packet in packets(client):
                if (reply := answer(packet, ask)) is None:
                    return
                client.sendall(frame(reply))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"remote=127.0.0.1:{listener.getsockname()[1]}"


def test_a_float_add_twice_on_one_server(project, server, monkeypatch):
    a, b = np.random.default_rng(1).standard_normal((2, 3, 1024), "float32")
    np.savez(project.folder / "inputs.npz", a=a, b=b)
    result = project.build(*RUN, f"remote=127.0.0.1:{server[1]}", "input=inputs.npz")
    assert np.array_equal(result.outputs()[0], a + b) and result.build["target"] == "ethos-u55-64"
    assert result.build["run"]["verdict"] == "all 3,072 values of 3 calls equal to PyTorch's kernels"

    monkeypatch.setitem(project.environment, "PTEKILN_REMOTE", f"127.0.0.1:{server[1]}")
    run = project.build(*RUN, "benchmark=200").build["run"]
    assert run["executor"] == "gdb" and run["benchmark"]["iterations"] == 200 and run["benchmark"]["median"] > 0
    # A runner for any program starts the NPU once it has loaded one, and this server's board has none.
    assert "E npu: there is no Ethos-U" in project.refuse(*RUN, "pte_placement=0x78000000").output


def test_flash_is_erased_and_programmed(project, server):
    erased, steps = set(), []

    def answer(packet, ask):
        kind, _, rest = packet.partition(b":")
        if packet.startswith(b"qXfer:memory-map"):
            return b"l" + MEMORY_MAP.encode()
        if kind == b"vFlashErase":
            start, size = (int(number, 16) for number in rest.split(b","))
            erased.update(range(start, start + size) if start % 0x1000 == size % 0x1000 == 0 else ())
        if kind == b"vFlashWrite":
            address, _, escaped = rest.partition(b":")
            data = re.sub(rb"(?s)}(.)", lambda match: bytes([match[1][0] ^ 0x20]), escaped)
            is_erased = erased >= set(range(int(address, 16), int(address, 16) + len(data)))
            return ask(b"M%s,%x:%s" % (address, len(data), data.hex().encode())) if is_erased else b"E01"
        if kind.startswith(b"vFlash"):
            steps.append(kind)
            return b"OK"
        if packet.startswith((b"M", b"Z0")) and int(re.search(rb"\w{8}", packet[1:])[0], 16) in FLASH:
            return b"E02"
        return ask(packet).replace(b"0" * 12, b"0*(") if packet.startswith(b"m") else ask(packet)

    with stand_in(server, answer) as remote:
        assert project.build(*RUN, remote).build["run"]["passed"]
    assert steps == [b"vFlashErase", b"vFlashDone"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda packet, ask: None if packet == b"c" else ask(packet), "dropped the connection, so nothing was checked"),
        (lambda packet, ask: b"E05" if packet.startswith(b"M7") else ask(packet), "could not write the memory at 0x7"),
        (lambda packet, ask: b"OK" if packet.startswith(b"M7") else ask(packet), "do not read back"),
        (lambda packet, ask: b"T0b" if packet == b"c" else ask(packet), "(kiln_reset_handler+0x0), with signal 11"),
    ],
)
def test_a_server_that_fails(project, server, fault, message):
    with stand_in(server, fault) as remote:
        result = project.refuse(*RUN, remote)
    assert message in result.output and result.build["run"]["passed"] is False


def test_no_server_is_an_error(project):
    assert "needs the GDB server's address" in project.refuse(*RUN).output
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "cannot reach a GDB server" in project.refuse(*RUN, f"remote=127.0.0.1:{closed.getsockname()[1]}").output


def test_a_board_has_its_own_npu_and_room(project):
    assert "mine has an ethos-u55-64, not an ethos-u55-128" in project.refuse(*RUN, "target=ethos-u55-128").output
    board = (project.folder / "mine.toml").read_text()
    project.write("tiny.toml", board.replace('"512 KiB", holds = ["code"]', '"8 KiB", holds = ["code"]'))
    output = project.refuse(*RUN[:3], "board=tiny.toml").output
    assert re.search(r"region `itcm' overflowed by \d+ bytes\n +the largest in itcm: \S+ [\d,]+ B, ", output), output

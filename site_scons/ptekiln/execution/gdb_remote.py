"""The few requests of GDB's remote protocol that it takes to stop a CPU at an access and to get it past."""

import socket

PC = 15


class GdbRemote:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._received = b""
        self._request("qXfer:features:read:target.xml:0,fff")  # QEMU refuses single registers until this is read

    def fileno(self) -> int:
        return self._connection.fileno()

    def register(self, number: int) -> int:
        return int.from_bytes(bytes.fromhex(self._request(f"p{number:x}")), "little")

    def set_register(self, number: int, value: int) -> None:
        self._request(f"P{number:x}={value.to_bytes(4, 'little').hex()}")

    def watch(self, start: int, size: int, *, on: bool) -> None:
        """An access stops the CPU before it happens, with the PC on its instruction."""
        self._request(f"{'Z' if on else 'z'}4,{start:x},{size:x}")

    def step(self) -> None:
        self._request("s")

    def resume(self) -> None:
        self._send("c")

    def halt(self) -> None:
        """Stop the CPU, whatever it is doing, and drop the replies to any exchange that was cut short."""
        self._connection.sendall(b"\x03")
        self._send("qAttached")
        while self._reply() not in ("0", "1"):
            pass

    def poll_stop(self) -> bool:
        """Call this when the connection is readable. True if the CPU has stopped."""
        self._receive()
        return self._take_packet() is not None

    def _request(self, packet: str) -> str:
        self._send(packet)
        return self._reply()

    def _reply(self) -> str:
        while (reply := self._take_packet()) is None:
            self._receive()
        return reply

    def _send(self, packet: str) -> None:
        # The plus acknowledges the last reply. Sent by itself, it would interrupt a running CPU.
        self._connection.sendall(f"+${packet}#{sum(packet.encode()) % 256:02x}".encode())

    def _receive(self) -> None:
        if not (data := self._connection.recv(1 << 16)):
            raise ConnectionResetError
        self._received += data

    def _take_packet(self) -> str | None:
        body, _, rest = self._received.partition(b"$")[2].partition(b"#")
        if len(rest) < 2:  # the checksum
            return None
        self._received = rest[2:]
        return body.decode("latin-1")

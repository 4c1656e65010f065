"""First process of a fresh namespace: hand the test a loopback listener, then run the command."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

channel, port, *command = sys.argv[1:]
with socket.socket() as listener, socket.socket(fileno=int(channel)) as test:
    fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", IFF_UP))
    listener.bind(("127.0.0.1", int(port)))
    listener.listen()
    socket.send_fds(test, [b"."], [listener.fileno()])

child = subprocess.Popen(command)
while True:  # As process 1, this one inherits every orphan.
    pid, status = os.wait()
    if pid == child.pid:
        os._exit(os.waitstatus_to_exitcode(status) % 256)

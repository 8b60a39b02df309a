"""Runs the command on a host with no libraries, whose Redis has a name: bare_host.py ROOT NAME

Start it under `unshare -Urmn`, so that its ports and mounts are its own.
"""

import fcntl
import socket
import struct
import subprocess
import sys
import threading

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
ADDRESS_QUESTION = b"\x03dns\x04test\x00\x00\x01\x00\x01"
LOOPBACK_ANSWER = b"\xc0\x0c\x00\x01\x00\x01\x00\x00\x00\x3c\x00\x04\x7f\x00\x00\x01"


def serve_dns(server):
    """Know the IPv4 address of dns.test, and nothing else."""
    while True:
        query, client = server.recvfrom(512)
        identity, question = query[:2], query[12:]
        answers = int(question == ADDRESS_QUESTION)
        header = identity + struct.pack("!5H", 0x8180, 1, answers, 0, 0)
        server.sendto(header + question + LOOPBACK_ANSWER * answers, client)


root, name = sys.argv[1:]
dns = socket.socket(type=socket.SOCK_DGRAM)
fcntl.ioctl(dns, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
dns.bind(("127.0.0.1", 53))
threading.Thread(target=serve_dns, args=[dns], daemon=True).start()
subprocess.run(["mount", "--rbind", "/dev", f"{root}/dev"], check=True)

redis = subprocess.Popen(["redis-server", "--save", ""], stdout=subprocess.DEVNULL, cwd=root)
try:
    store = ["--store", f"redis://{name}", "--store-timeout", "60s"]
    job = ["/bin/tollgate", "run", *store, "--lock", "k", "--", "/bin/tollgate", "--version"]
    sys.exit(subprocess.run(["unshare", "--root", root, *job], check=False).returncode)
finally:
    redis.kill()

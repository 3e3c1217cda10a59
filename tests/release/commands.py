"""Running commands for the checks, in the current folder."""
import json
import os
import shlex
import signal
import socket
import subprocess
import tempfile
from functools import cache

DEADLINE = 60  # seconds for each command


class Failure(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Failure(complaint)


def run_together(*jobs):
    """Runs (command, variables) pairs side by side. All must succeed. Returns the standard output of each."""
    started, outputs = [], []
    try:
        for command, variables in jobs:
            out, err = tempfile.TemporaryFile("w+"), tempfile.TemporaryFile("w+")
            process = subprocess.Popen(command, env={**os.environ, **variables}, stdin=subprocess.DEVNULL,
                                       stdout=out, stderr=err, start_new_session=True)
            started.append((process, out, err))
        for process, out, err in started:
            try:
                ending = process.wait(DEADLINE) and f"ended with status {process.returncode}"
            except subprocess.TimeoutExpired:
                ending = f"still ran after {DEADLINE} s"
            out.seek(0)
            err.seek(0)
            outputs.append(out.read())
            require(not ending, f"{' '.join(map(str, process.args))} {ending}\n{outputs[-1][-500:]}{err.read()}")
        return outputs
    finally:
        for process, _, _ in started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def run(*command, **variables):
    return run_together((command, variables))[0]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return f"127.0.0.1:{holder.getsockname()[1]}"


def json_rows(text):
    return [json.loads(line) for line in text.splitlines()]


@cache
def tcp_provider():
    """Before libfabric 1.18 the plain TCP provider is called net."""
    return "net" if subprocess.run(["btl_info", "-p", "net"], capture_output=True).returncode == 0 else "tcp"


def link_variables(link):
    return {"BTL_LOCAL": "on"} if link == "local" else {"BTL_LOCAL": "off", "BTL_PROVIDER": tcp_provider()}


def compile_c(*arguments, compiler=os.environ.get("CC", "cc")):
    return run(*shlex.split(compiler), "-std=c11", "-D_GNU_SOURCE", "-pthread", *arguments)

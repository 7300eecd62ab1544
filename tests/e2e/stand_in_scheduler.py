"""A stand-in for PBS, LSF and a cloud: their commands, as their manuals describe them, over processes of this machine.

Run as `stand_in_scheduler.py FOLDER COMMAND ARG...`. Tests use the class.
"""

import contextlib
import fcntl
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = [
    "qsub",
    "qselect",
    "qstat",
    "qdel",
    "pbsnodes",
    "pbsdsh",
    "bsub",
    "bjobs",
    "bkill",
    "bhosts",
    "blaunch",
    "vm-up",
    "vm-ask",
    "vm-down",
]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class StandIn:
    def __init__(self, folder, environment=None):
        self.folder = Path(folder)
        self.environment = environment or dict(os.environ)

    def install(self, slots=8):
        """Makes the commands, in the folder itself."""
        self.folder.mkdir()
        for name in COMMANDS:
            line = shlex.join([sys.executable, "-S", __file__, str(self.folder), name])
            (self.folder / name).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
            (self.folder / name).chmod(0o755)
        (self.folder / "state").write_text(json.dumps({"slots": slots, "jobs": {}, "faults": {}, "calls": []}))
        return self

    @contextlib.contextmanager
    def state(self):
        """Gives the state to be read and changed. Afterwards, the jobs that fit are started."""
        with (self.folder / "state").open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            state = json.load(file)
            for job in state["jobs"].values():
                if job["state"] == "running" and "pid" in job and not is_running(job["pid"]):
                    job["state"] = "ended"
            yield state
            for job in state["jobs"].values():
                if job["state"] == "pending" and "script" in job and job["slots"] <= idle_slots(state):
                    job.update(state="running", pid=self.start(job["script"]).pid)
            file.seek(0)
            file.truncate()
            json.dump(state, file)

    def start(self, script):
        nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(["/bin/sh", "-c", script], start_new_session=True, env=self.environment, **nowhere)

    def set_slots(self, slots):
        with self.state() as state:
            state["slots"] = slots

    def add_foreign_job(self, slots, job_state):
        with self.state() as state:
            return add_job(state, name="thesis", slots=slots, state=job_state)

    def misbehave(self, command, *faults):
        """The next calls of the command each have one fault: hang, hang-after, fail, noise or silence."""
        with self.state() as state:
            state["faults"][command] = list(faults)

    def jobs(self, *states):
        with self.state() as state:
            return {number: job for number, job in state["jobs"].items() if job["state"] in states}

    def calls(self, command):
        with self.state() as state:
            return [call[1:] for call in state["calls"] if call[0] == command]


def idle_slots(state):
    return state["slots"] - sum(job["slots"] for job in state["jobs"].values() if job["state"] == "running")


def add_job(state_of_all, **job):
    number = str(100 + len(state_of_all["jobs"]))
    state_of_all["jobs"][number] = {"state": "pending"} | job
    return number


def cancel(state, ids):
    for job in (state["jobs"][text.split(".")[0]] for text in ids):
        if job["state"] == "running" and "pid" in job:
            with contextlib.suppress(ProcessLookupError):
                os.kill(job["pid"], signal.SIGTERM)
        else:
            job["state"] = "ended"


def value_of(arguments, option):
    return arguments[arguments.index(option) + 1] if option in arguments else None


def select(state, name, only_pending):
    for number, job in state["jobs"].items():
        if job["state"] != "ended" and name in (None, job["name"]) and (job["state"] == "pending" or not only_pending):
            yield number, job


def pbs(command, arguments, state):
    if command == "qsub":
        slots = int(re.search(r"(?:select=1:ncpus|nodes=1:ppn)=(\d+)", " ".join(arguments))[1])
        print(add_job(state, name=value_of(arguments, "-N"), slots=slots, script=sys.stdin.read()) + ".server")
    elif command == "qselect":
        for number, _ in select(state, value_of(arguments, "-N"), "-s" in arguments):
            print(f"{number}.server")
    elif command == "qstat":
        for job_id in arguments[1:]:
            job = state["jobs"][job_id.split(".")[0]]
            print(f"Job Id: {job_id}.example\n    Job_Name = {job['name']}\n    queue = night")
            print("    job_state =", {"pending": "Q", "running": "R", "ended": "E"}[job["state"]])
            print(f"    Resource_List.ncpus = {job['slots']}")
            print("    comment = Not Running: Insufficient amount of reso\n\turce: ncpus\n")
    else:
        print(f"n1\n     state = free\n     resources_available.ncpus = {state['slots']}")
        print(f"     resources_assigned.ncpus = {state['slots'] - idle_slots(state)}\n")


def lsf(command, arguments, state):
    if command == "bsub":
        slots = int(value_of(arguments, "-n"))
        number = add_job(state, name=value_of(arguments, "-J"), slots=slots, script=sys.stdin.read())
        print(f"Job <{number}> is submitted to default queue <normal>.")
    elif command == "bjobs":
        found = dict(select(state, value_of(arguments, "-J"), "-p" in arguments))
        if arguments[-1].isdigit():
            found = {arguments[-1]: found[arguments[-1]]}
        for number, job in found.items():
            values = {"jobid": number, "job_name": job["name"], "nreq_slot": job["slots"], "queue": "night"}
            values |= {"stat": "PEND", "pend_reason": "Job slot limit reached;"}
            values |= {"stat": "RUN", "pend_reason": "-"} if job["state"] == "running" else {}
            fields = value_of(arguments, "-o").split()[:-1]
            print("|".join(str(values.get(field.split(":")[0], "-")) for field in fields))
        if not found:
            print("No unfinished job found", file=sys.stderr)
    else:
        print(f"ok|{state['slots']}|{state['slots'] - idle_slots(state)}")


def cloud(command, arguments, state):
    """Its machines share no files with the pool: they get the key and the addresses."""
    if command == "vm-up":
        given = {name: os.environ[f"DUCTILE_{name.upper()}"] for name in ("key_file", "slots", "ticket")}
        options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
        options += [f"--address={address}" for address in os.environ["DUCTILE_ADDRESSES"].split()]
        script = "exec " + shlex.join([arguments[0], "agent", *options])
        print(add_job(state, name="vm", slots=int(given["slots"]), script=script))
    else:
        for number in arguments:
            print(number, state["jobs"][number]["state"], "no capacity")


def run_on_node(arguments):
    """Becomes the program, which follows `-n INDEX --` or `-no-shell -n HOST`."""
    program = arguments[3:]
    os.execvp(program[0], program)


def main(folder, command, *rest):
    arguments = list(rest)
    with StandIn(folder).state() as state:
        state["calls"].append([command, *arguments])
        faults = state["faults"].get(command)
        fault = faults.pop(0) if faults else None
        if fault not in (None, "hang-after") or command in ("pbsdsh", "blaunch"):
            pass
        elif command in ("qdel", "bkill", "vm-down"):
            cancel(state, arguments)
        else:
            (cloud if command.startswith("vm-") else lsf if command.startswith("b") else pbs)(command, arguments, state)
    if command in ("pbsdsh", "blaunch"):
        run_on_node(arguments)
    if fault in ("hang", "hang-after"):
        time.sleep(600)
    if fault == "fail":
        sys.exit(f"{command}: cannot connect to server (errno=15010)")
    if fault == "noise":
        print("Welcome to the cluster!")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A container's line as each platform keeps it: functions of the line and the container's name."""

import json

TIME = "2027-01-02T13:33:00.123456789Z"


def pieces(text, size=2**14):
    return [text[start : start + size] for start in range(0, len(text), size)]


def cri(line, _container, size=2**14):
    *first, last = pieces(line, size)
    return [*(f"{TIME} stderr P {piece}" for piece in first), f"{TIME} stderr F {last}"]


def docker(line, _container):
    return [json.dumps({"log": p, "stream": "stderr", "time": TIME}) for p in pieces(f"{line}\n")]


def cloudwatch(line, container):
    event = {"logStreamName": f"ecs/{container}", "timestamp": 1798896780000}
    return [json.dumps(event | {"message": piece}) for piece in pieces(line)]


def cloud_logging(line, container):
    """It keeps a payload's members in an order of its own."""
    entry = {"resource": {"labels": {"pod_name": container}}, "severity": "ERROR"}
    try:
        payload = json.loads(line)
        entry |= {name: payload.pop(name) for name in ("timestamp", "severity") if name in payload}
        entry["jsonPayload"] = payload
    except ValueError:
        entry |= {"timestamp": TIME, "textPayload": line}
    return [json.dumps(entry, sort_keys=True)]


def airflow(line, _container):
    return [f"[2027-01-02, 13:33:00 UTC] {{subprocess.py:93}} INFO - {line}"]


def airflow_3(line, _container):
    logger = "airflow.task.hooks.airflow.providers.standard.hooks.subprocess.SubprocessHook"
    entry = {"timestamp": "2027-01-02T13:33:00.123456Z", "level": "info", "event": line}
    return [json.dumps(entry | {"logger": logger}, separators=(",", ":"))]


NAMING = {
    "compose": lambda line, name: [f"{name}  | {line}"],
    "compose-colour": lambda line, name: [f"\x1b[36m{name}  |\x1b[0m {line}"],
    "compose-times": lambda line, name: [
        f"{name}  | " + "".join(f"{TIME} {piece}" for piece in pieces(line))
    ],
    "kubectl": lambda line, name: [f"[pod/{name}/meltano] {TIME} {line}"],
    "aws-tail": lambda line, name: [f"2027-01-02T13:33:00.123000+00:00 ecs/app/{name} {line}"],
    "cloudwatch": cloudwatch,
    "cloud-logging": cloud_logging,
}
WRAPPINGS = NAMING | {
    "cri": cri,
    "cri-short": lambda line, name: cri(line, name, 97),
    "docker": docker,
    "timestamps": lambda line, _: [f"{TIME} {line}"],
    "airflow": airflow,
    "airflow-dags-test": lambda line, name: [
        f"[2027-01-02 13:33:00,940] {{subprocess.py:106}} INFO - {line}",
        *airflow(line, name),
    ],
    "airflow-3": airflow_3,
    "airflow-3-pod": lambda line, name: airflow_3(f"[base] {line}", name),
    "airflow-in-docker": lambda line, name: docker(*airflow(line, name), name),
}


def wrap(text, wrapping, container="load-1"):
    """The lines of the platform's file."""
    lines = filter(None, text.split("\n"))
    return [f"{kept}\n" for line in lines for kept in WRAPPINGS[wrapping](line, container)]

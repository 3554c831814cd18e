"""Checks what logdump makes of the spans in a.wlog. reading.c writes it, and names the check."""

import collections
import json
import math
import subprocess
import sys

TICK_NS = 1024


def logdump(*words):
    return subprocess.run(["logdump", *words, "a.wlog"], capture_output=True, check=True).stdout


def stats():
    records = [json.loads(line) for line in logdump("--json").splitlines()]
    for grouping, count in (((), 4), (("--by", "sm"), 10)):
        groups = json.loads(logdump("stats", "--json", "-j3", *grouping))["events"]
        assert len(groups) == count
        for group in groups:
            own = [each["fields"] for each in records if each["event"] == group["event"]]
            own = [each for each in own if not grouping or each["sm"] == group["group"]]
            durations = sorted(each["duration_ns"] for each in own)
            assert group["span"] == {
                "count": len(own),
                "stretches": sum(each.get("count", 1) for each in own),
                "total_ns": sum(durations),
                "median_ns": durations[math.ceil(len(own) / 2) - 1],
                "p99_ns": durations[math.ceil(len(own) * 99 / 100) - 1],
            }


def check_nesting(slices):
    """Gives the depths of each event. A viewer drops a slice that crosses another."""
    ends, depths = [], set()
    for begin, end, name in sorted(slices):
        while ends and ends[-1] <= begin:
            ends.pop()
        assert not ends or end <= ends[-1]
        depths.add((name, len(ends)))
        ends.append(end)
    return depths


def timeline():
    events = json.loads(logdump("export", "--format", "perfetto"))["traceEvents"]
    labels = {(e["name"], e["pid"], e["tid"]): e["args"].get("name") for e in events}
    lanes = collections.defaultdict(list)
    for event in (each for each in events if each["ph"] == "X"):
        record, fields = event["args"], event["args"]["fields"]
        sm = labels["process_name", event["pid"], 0]
        lane = labels["thread_name", event["pid"], event["tid"]]
        assert sm == f"GPU 0, SM {fields['sm']}"
        assert lane.split(",")[0] == f"warp {record['thread'][0] // 32}"
        assert ("overlap" in lane) == (event["name"] == "crossing")
        begin, duration = round(event["ts"] * 1000), round(event["dur"] * 1000)
        assert abs(duration - fields["duration_ns"]) <= 1
        assert abs(begin + duration - record["time_ns"]) <= TICK_NS
        lanes[sm, lane].append((begin, begin + duration, event["name"]))
    assert len(lanes) == 3 * 2 * 2 + 2
    assert sum(map(len, lanes.values())) == 120 * 51 + 2
    depths = set().union(*map(check_nesting, lanes.values()))
    assert depths == {("outer", 0), ("inner", 1), ("crossing", 0)}
    assert sum(each["ph"] == "i" and each["name"] == "sum" for each in events) == 120


globals()[sys.argv[1]]()

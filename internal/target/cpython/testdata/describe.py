"""Prints where this interpreter's headers and code are."""

import json
import sys
import sysconfig

with open("/proc/self/maps") as maps:
    libraries = [line.split(None, 5)[5].strip() for line in maps if "/libpython" in line]
print(
    json.dumps(
        {
            "Minor": sys.version_info.minor,
            "Headers": sysconfig.get_paths()["include"],
            "File": (libraries or [sys.executable])[0],
        }
    )
)

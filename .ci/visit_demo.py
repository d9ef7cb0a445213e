"""Wait for a running demo, sign in, and fetch its main pages with their assets: visit_demo.py LOG PID"""

import os
import re
import sys
import time
from pathlib import Path

import httpx

log, pid = Path(sys.argv[1]), int(sys.argv[2])
deadline = time.monotonic() + 600
while "Ready." not in log.read_text():
    os.kill(pid, 0)  # raises if it has ended
    assert time.monotonic() < deadline, "the demo never became ready"
    time.sleep(0.5)

address, link = re.search(r"(http://\S+)(/signin/\S+)", log.read_text()).groups()
with httpx.Client(base_url=address, follow_redirects=True, trust_env=False, timeout=60) as client:
    page = client.get(link).raise_for_status().text
    paths = set(re.findall(r'(?:href|src)="(/[^"#]*)', page))
    assert any(".css" in path for path in paths) and any(".js" in path for path in paths), paths
    for path in paths:
        assert client.get(path).raise_for_status().url.path != "/signin"
    assert "pricepilot_suggestions_waiting{" in client.get("/metrics").text
assert "Traceback" not in log.read_text()
print(f"The demo served {len(paths)} pages and assets.")

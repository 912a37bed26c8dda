"""Input for the interpreter workload: dictionaries, sorting, regular expressions and JSON."""
import json
import re

rows = [{"id": i, "name": f"item-{i * 7919 % 100003}", "tags": [i % 7, i % 11]}
        for i in range(120000)]
total = 0
for _ in range(3):
    text = json.dumps(sorted(rows, key=lambda row: row["name"]))
    total += len(re.findall(r"item-\d*7\b", text)) + len(json.loads(text))
print(total)

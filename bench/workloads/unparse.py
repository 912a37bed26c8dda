"""Input for the workload of deep Python stacks: it turns a syntax tree back into source."""
import argparse
import ast
from pathlib import Path

tree = ast.parse(Path(argparse.__file__).read_text())
print(sum(len(ast.unparse(tree)) for _ in range(60)))

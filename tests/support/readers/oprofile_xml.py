"""Validates XML against OProfile's own schemas, which are not part of this repository."""

import pytest

from support.harness import SHARED, need, optional_check, run


@optional_check()
def validate(xml, schema):
    """Without the schema or xmllint, the test goes on and this check is reported as skipped."""
    need("xmllint")
    path = SHARED / "compat" / schema
    if not path.exists():
        pytest.skip(f"{path} is missing; name the folder that holds compat/ in $SONDE_SHARED")
    run(["xmllint", "--noout", "--schema", path, "-"], input=xml)

import collections
import re

import pytest
from onnx_node_cases import MANUAL, claimed_cases, outcome
from support import DEVICES


@pytest.mark.parametrize("device", DEVICES)
def test_node_tests_pass_or_are_refused_as_the_manual_counts_them(tmp_path, device):
    verdicts = collections.defaultdict(dict)
    for case in claimed_cases():
        verdict, why = outcome(case, tmp_path, device)
        verdicts[verdict][case.name] = why
    assert not verdicts["wrong"]
    assert not [name for name, why in verdicts["refused"].items() if "this operator is not supported" in why]
    counts = re.search(r"([\d,]+) pass and ([\d,]+) are refused", " ".join(MANUAL.read_text().split()))
    assert [f"{len(verdicts[verdict]):,}" for verdict in ("passed", "refused")] == list(counts.groups())

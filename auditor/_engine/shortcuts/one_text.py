"""For pairs: how often one text alone gives the prediction that both give."""

from collections.abc import Iterator, Sequence

import numpy as np

from auditor._engine.shortcuts.bench import Bench, Host
from auditor._results.shortcuts import OneText, Rate
from auditor._stats.intervals import share_interval

_MOST = 400
_BLANKS = ("", ".")  # in the place of the other text. Many models cannot read an empty one
_NEARLY_ALL = 0.9


def one_text_alone(bench: Bench, hosts: Sequence[Host]) -> Iterator[OneText]:
    hosts, reader, classes = hosts[:_MOST], bench.reader, len(hosts[0].reading.odds)
    for segment in (0, 1):
        before, title = reader.left_out.copy(), f"Reading each {('first', 'second')[segment]} text alone"
        for blank in _BLANKS:
            texts = ([text if at == segment else blank for at, text in enumerate(host.texts)] for host in hosts)
            edited = map(reader.encode, (host.example.record for host in hosts), texts)
            readings = zip(hosts, bench.read(title, len(hosts), edited), strict=True)
            both = np.array([(host.label, after.served[0]) for host, after in readings if after])
            if len(both) >= _NEARLY_ALL * len(hosts):
                same, shares = (
                    int((both[:, 0] == both[:, 1]).sum()),
                    [np.bincount(each, None, classes) for each in both.T],
                )
                chance = float(shares[0] @ shares[1]) / len(both) ** 2
                yield OneText(
                    segment, blank, Rate(same / len(both), *share_interval(same, len(both), 2), len(both), chance)
                )
                break
            reader.left_out = before.copy()
